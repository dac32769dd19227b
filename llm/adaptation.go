package llm

// An Adaptation is one way in which a model's requests differ from what was
// asked for, so that its provider takes them.
type Adaptation struct {
	// Key makes the model apply it, when it is among [Request.Adaptations].
	Key string
	// Message says what differs, as in "temperature is left out".
	Message string
}

// Remedies are what a model proposes when its provider has refused a request.
// The model layer tries them in order, one at a time, until the provider
// answers or refuses for another reason.
type Remedies struct {
	// RefusalKey is the same for two refusals that give the same reason.
	RefusalKey string
	// Named are the adaptations that the refusal points to.
	Named []Adaptation
	// Guesses are worth a try although the refusal does not point to them. One
	// is kept only if the request without it is then refused again.
	Guesses []Adaptation
	// Advice says what a person can do if none of them helps.
	Advice string
}
