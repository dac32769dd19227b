package llmtest

import (
	"cmp"
	"fmt"
	"net/http"
)

// A refusal is an error as a provider reports it.
type refusal struct {
	status  int
	kind    string // the error's "type"
	code    string
	param   string
	message string
}

// refuse returns the usual refusal of a bad request.
func refuse(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, kind: "invalid_request_error", message: fmt.Sprintf(format, args...)}
}

// at adds the parameter at fault, and the provider's code for the fault.
func (r *refusal) at(param, code string) *refusal {
	r.param = param
	r.code = code
	return r
}

func (r *refusal) withStatus(status int) *refusal {
	r.status = status
	return r
}

// refusal returns the error of a reply that has a status.
func (r Reply) refusal() *refusal {
	return &refusal{status: r.Status, kind: r.ErrorCode, code: r.ErrorCode, message: r.Error}
}

// failure returns the body of an error, in the host's shape.
func (x *exchange) failure(r *refusal) any {
	if x.host.failure != nil {
		return x.host.failure(r)
	}
	return x.dialect.failure(r)
}

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func flatFailure(r *refusal) any {
	return object{"message": r.message, "type": r.kind, "param": r.param, "code": r.code}
}

func xAIFailure(r *refusal) any {
	return object{"code": cmp.Or(r.code, "invalid-argument"), "error": r.message}
}

// mistralFailure has two shapes. A request that is not in the API's schema gets a list of the places at fault.
func mistralFailure(r *refusal) any {
	if r.status == http.StatusUnprocessableEntity {
		detail := object{"type": r.code, "loc": []string{"body", r.param}, "msg": r.message}
		return object{"object": "error", "message": object{"detail": []object{detail}}, "type": r.kind, "param": nil, "code": nil}
	}
	return object{"object": "error", "message": r.message, "type": "invalid_request_invalid_args", "param": nil,
		"code": cmp.Or(r.code, "3051"), "raw_status_code": r.status}
}

// googleFailure wraps the error in a list. The code of a 429 is the id of the quota that ran out.
func googleFailure(r *refusal) any {
	failure := object{"code": r.status, "message": r.message, "status": "INVALID_ARGUMENT"}
	switch {
	case r.status == http.StatusTooManyRequests:
		failure["status"] = "RESOURCE_EXHAUSTED"
		failure["details"] = []object{{
			"@type":      "type.googleapis.com/google.rpc.QuotaFailure",
			"violations": []object{{"quotaId": r.code}},
		}}
	case r.status >= http.StatusInternalServerError:
		failure["status"] = "UNAVAILABLE"
	}
	return []object{{"error": failure}}
}
