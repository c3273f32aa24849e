package client

// Problem is a request that the server refused, in the form of RFC 9457.
type Problem struct {
	Title  string  `json:"title"`
	Status int     `json:"status" doc:"The HTTP status."`
	Detail string  `json:"detail"`
	Errors []Fault `json:"errors,omitempty" doc:"Each thing that is wrong with the request."`
}

// Fault is one thing that is wrong with a request.
type Fault struct {
	Location string `json:"location,omitempty" doc:"The key or parameter." example:"resources.mem"`
	Line     int    `json:"line,omitempty" doc:"The line of the body."`
	Message  string `json:"message"`
}

// Error returns the problem's detail, which names every fault.
func (p *Problem) Error() string { return p.Detail }
