package runner

import (
	"encoding/json"
	"time"
)

// ToolDeferred says that a call begins to wait.
type ToolDeferred struct {
	DeferredCall
	// Notice is what the model gets as the call's result, if the call goes into the
	// background with this event.
	Notice string `json:"notice,omitempty"`
}

// ToolAnswered is an answer that reaches a waiting call while the run is under way.
// It has one of an approval, a result and an error. The answers that a request brings
// are in [RunStarted].
type ToolAnswered struct {
	ID       string          `json:"tool_call_id"`
	Name     string          `json:"tool_name"`
	Approval *Approval       `json:"approval,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    *string         `json:"error,omitempty"`
}

// WaitEnded says that a wait which a tool asked for is over, and how. The tool is
// called again. An approval has no such event.
type WaitEnded struct {
	ID   string `json:"tool_call_id"`
	Name string `json:"tool_name"`
	Resumption
}

// WaitCancelled ends a wait with no outcome. A call in the background is gone, and a
// flow's sleep or wait_for starts anew if the flow is resumed.
type WaitCancelled struct {
	ID   string `json:"tool_call_id"`
	Name string `json:"tool_name"`
}

// WaitExtended gives a call back the time in which nobody could answer it. Only a run
// with no [Mailbox] has this event.
type WaitExtended struct {
	ID        string    `json:"tool_call_id"`
	Name      string    `json:"tool_name"`
	ExpiresAt time.Time `json:"expires_at"`
}

// IdleStarted says that the run can do nothing more, and stays open for [Request.OnIdle].
type IdleStarted struct{}

// IdleEnded follows it.
type IdleEnded struct {
	// LimitsRenewed says that the limits which are per run start anew, as they would have
	// with a resume.
	LimitsRenewed bool `json:"limits_renewed,omitempty"`
}

// EndedWaits returns the ids of the calls that stop waiting with an event. Together with
// [ToolDeferred] it tells a reader of events which calls wait at any moment.
func EndedWaits(data EventData) []string {
	switch data := data.(type) {
	case *RunStarted:
		return data.Answers.IDs()
	case *ToolAnswered:
		return []string{data.ID}
	case *WaitEnded:
		return []string{data.ID}
	case *WaitCancelled:
		return []string{data.ID}
	case *ToolFinished:
		if data.Unanswered {
			return []string{data.ID}
		}
	}
	return nil
}
