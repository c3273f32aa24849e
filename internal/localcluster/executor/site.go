package executor

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Site is where and as whom a task runs.
type Site struct {
	Sandbox string
	User    string   // Empty for the cluster's own.
	Env     []string // Besides the task's and, without an image, the cluster's.
	Volumes []Volume

	// For a task with an image.
	Cluster, Run string // The container is labelled with both.
	PublishIP    string // Mapped ports listen there.
}

// Volume is a persistent volume, to appear at Path in the sandbox.
type Volume struct {
	Source, Path string
	ReadOnly     bool // Only a container is held to it.
}

// mountable is Mesos's rule: it passes over a volume whose path has a slash.
func (v Volume) mountable() bool { return !strings.Contains(v.Path, "/") }

// hostPath finds a path of the sandbox, which may lie in a persistent volume.
func (s Site) hostPath(relative string) string {
	first, rest, _ := strings.Cut(filepath.Clean(relative), "/")
	for _, v := range s.Volumes {
		if v.Path == first {
			return filepath.Join(v.Source, rest)
		}
	}
	return filepath.Join(s.Sandbox, relative)
}

// placeVolumes links the volumes into the sandbox or, for a container, makes their mount points.
func (w *workplace) placeVolumes(volumes []Volume, mounted bool) error {
	for _, v := range volumes {
		var err error
		switch {
		case !v.mountable():
			fmt.Fprintf(w.stderr, "The persistent volume is not mounted, because its path %q has a slash\n", v.Path)
		case mounted:
			err = os.Mkdir(v.Path, 0o755)
		default:
			err = os.Symlink(v.Source, v.Path)
		}
		if err != nil {
			return fmt.Errorf("mount a persistent volume at %q: %w", v.Path, err)
		}
	}
	return nil
}

// account is a user of this machine.
type account struct {
	name, home string
	uid, gid   int
	groups     []int
}

func ownAccount() (account, error) {
	groups, err := os.Getgroups()
	return account{uid: os.Getuid(), gid: os.Getgid(), groups: groups}, err
}

func (a account) foreign() bool { return a.uid != os.Getuid() }

func lookUp(name string) (account, error) {
	if name == "" {
		return ownAccount()
	}
	found, err := user.Lookup(name)
	if err != nil {
		return account{}, err
	}
	if found.Uid == strconv.Itoa(os.Getuid()) {
		return ownAccount()
	}
	if os.Geteuid() != 0 {
		return account{}, errors.New("only a local cluster that runs as root can change user")
	}
	groups, err := found.GroupIds()
	if err != nil {
		return account{}, err
	}
	var ids []int
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return account{}, err
		}
		ids = append(ids, id)
	}
	return account{name: name, home: found.HomeDir, uid: ids[0], gid: ids[1], groups: ids[2:]}, nil
}

// assume hands the sandbox and the volumes to the account and acts as it, until
// the returned function takes that back.
func (a account) assume(volumes []Volume) (undo func() error, err error) {
	if !a.foreign() {
		return func() error { return nil }, nil
	}
	own, err := ownAccount()
	for _, v := range volumes {
		err = errors.Join(err, os.Chown(v.Source, a.uid, a.gid))
	}
	undo = func() error {
		return errors.Join(syscall.Seteuid(own.uid), syscall.Setegid(own.gid), syscall.Setgroups(own.groups))
	}
	return undo, errors.Join(err, os.Chown(".", a.uid, a.gid), syscall.Setgroups(a.groups), syscall.Setegid(a.gid), syscall.Seteuid(a.uid))
}

// become is for good.
func (a account) become() error {
	if !a.foreign() {
		return nil
	}
	return errors.Join(syscall.Setgroups(a.groups), syscall.Setgid(a.gid), syscall.Setuid(a.uid))
}
