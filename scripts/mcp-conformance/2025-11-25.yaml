# The scenarios that do not apply to compose.
server:
  # There are no prompts, and so nothing to complete.
  - completion-complete
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  # They read fixed test:// addresses, and the only resources are exported files.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  # It wants one fixed input schema, with keywords at its root. A tool's root is made from a spec's inputs.
  - json-schema-2020-12
  # An exported file never changes.
  - resources-subscribe
  - resources-unsubscribe
  # A spec has its own model, and progress takes the place of log messages.
  - tools-call-sampling
  - tools-call-with-logging
  # They want fields for numbers, booleans and several choices, which a question's form does not have.
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  # Streams are not resumed. A client asks about its session instead.
  - server-sse-polling
