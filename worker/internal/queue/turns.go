package queue

// turns is a queue in which groups take turns. Within a group, jobs keep their order.
type turns struct {
	jobs  map[string][]Job // by group
	order []string         // the groups that have jobs, the next one first
}

func (t *turns) isEmpty() bool { return len(t.order) == 0 }

func (t *turns) push(job Job) {
	if t.jobs == nil {
		t.jobs = map[string][]Job{}
	}
	if len(t.jobs[job.Group]) == 0 {
		t.order = append(t.order, job.Group)
	}
	t.jobs[job.Group] = append(t.jobs[job.Group], job)
}

// pop must not be called if the queue is empty.
func (t *turns) pop() Job {
	group := t.order[0]
	t.order = t.order[1:]
	jobs := t.jobs[group]
	if len(jobs) == 1 {
		delete(t.jobs, group)
	} else {
		t.jobs[group] = jobs[1:]
		t.order = append(t.order, group)
	}
	return jobs[0]
}
