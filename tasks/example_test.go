package tasks_test

import (
	"fmt"

	"github.com/tender/tender/tasks"
)

func Example() {
	task := tasks.Task{ID: tasks.ID{Job: "report", Instance: 2, Epoch: "k3f9a2xq", Seq: 17}.String()}
	for _, step := range []tasks.Step{
		{State: tasks.Launched},
		{State: tasks.Running},
		{State: tasks.Unreachable},
		{State: tasks.Failed, Message: "Command exited with status 3"},
		{State: tasks.Running}, // late
	} {
		fmt.Println(step.State, task.Move(step))
	}
	status, _ := task.ExitStatus()
	fmt.Println(task.ID, task.State(), status)
	// Output:
	// TASK_LAUNCHED true
	// TASK_RUNNING true
	// TASK_UNREACHABLE true
	// TASK_FAILED true
	// TASK_RUNNING false
	// report.2.k3f9a2xq-17 TASK_FAILED 3
}
