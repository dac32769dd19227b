package runner

func (j *job) isSerial() bool { return j.tool.Tool != nil && j.tool.Serial }

// enqueue puts a job in the queue, unless it has to follow another; see [Tool.Serial].
func (p *pool) enqueue(j *job) {
	if j.isSerial() {
		p.serial = append(p.serial, j)
	}
	if !j.isSerial() || len(p.serial) == 1 {
		p.queue = append(p.queue, j)
	}
}

// enqueueAfter puts in the queue the job that had to follow one which has ended.
func (p *pool) enqueueAfter(ended *job) {
	if !ended.isSerial() {
		return
	}
	p.serial = p.serial[1:]
	if len(p.serial) > 0 {
		p.queue = append(p.queue, p.serial[0])
	}
}
