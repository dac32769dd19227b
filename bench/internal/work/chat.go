package work

import "fmt"

// A Past is what a session has been through before its short runs are measured.
type Past struct {
	Runs int
	// Photos gives each of those runs a photo of about [PhotoSize] bytes.
	Photos bool
	// Compacted makes the model's window so small that the older messages are summarized.
	Compacted bool
}

// PhotoSide is the width and height of a photo, which has a byte for each pixel.
const PhotoSide = 1730

// PhotoSize is a photo's size in bytes, less the few of its format.
const PhotoSize = PhotoSide * PhotoSide

// ChatPath takes the place of /v1 in the URL of a model that is sent a [Chat].
const ChatPath = "/chat/v1"

// A Chat is one prompt of a conversation with no tools. It tells the model what
// its request must hold.
type Chat struct {
	Number int  // of this prompt in its session, from 1
	Photos int  // sent so far
	Whole  bool // no earlier message may be missing
}

// ChatStart is how such a prompt begins.
const ChatStart = "Chat: "

const chatFormat = ChatStart + "message %d photos %d whole %t ."

// Prompt returns the user's message.
func (c Chat) Prompt() string { return fmt.Sprintf(chatFormat, c.Number, c.Photos, c.Whole) }

// Answer returns the model's.
func (c Chat) Answer() string {
	return fmt.Sprintf("Message %d has arrived, and the parcel is on its way to the harbour.", c.Number)
}

// ParseChat reads the prompt that text starts with.
func ParseChat(text string) (c Chat, err error) {
	_, err = fmt.Sscanf(text, chatFormat, &c.Number, &c.Photos, &c.Whole)
	return c, err
}

// A RunCost is the mean cost of a short run in one kind of session.
type RunCost struct {
	CPU      float64 // seconds
	FloorCPU float64 // seconds that it takes only to send its request and read the reply
	Sent     int     // the bytes of that request
}
