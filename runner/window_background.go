package runner

// BackgroundCalls returns the conversation's calls that are in the background. Their Args
// include the fixed ones, which are not for the model.
func (w *Window) BackgroundCalls() []DeferredCall {
	if w.conversation == nil {
		return nil
	}
	return w.conversation.backgroundCalls()
}
