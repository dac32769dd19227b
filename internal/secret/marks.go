package secret

// CredentialMark is how a decoded field spells ${credential}. That may stand where the
// field's refs tag lists "credential". In a [spec.Template] it is a reference, and in a
// string the layer replaces it. No spec can write it, so prose never holds one.
const CredentialMark = "${env.$credential}"

// StandInFunction is the name of a credential function that replaces the source of every
// credential layer, if it is the only function. An offline test of a spec registers it.
const StandInFunction = "$stand-in"
