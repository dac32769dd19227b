# The scenarios that do not apply to compose.
server:
  # There are no prompts, and so nothing to complete.
  - completion-complete
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - caching:sep-2549-prompts-list-caching-hints
  - input-required-result-non-tool-request
  # They read fixed test:// addresses, and the only resources are exported files.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  # It wants one fixed input schema, with keywords at its root. A tool's root is made from a spec's inputs.
  - json-schema-2020-12
  # They want requests for sampling or for roots, and compose only elicits.
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check
  # It wants its request under the key user_name, and a request's key is the id of its waiting call.
  - input-required-result-basic-elicitation
  # They send responses with no requestState. That is refused, since to take it for a new call could run a prompt twice.
  - input-required-result-missing-input-response
  - input-required-result-ignore-extra-params
  # They want a tool that needs a capability of its client. Without elicitation a result says what waits.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
