# The schemas Result, Event, Answers and Snapshot, and the pattern of a Duration, are added by openapi.go.
openapi: 3.1.0
info:
  title: compose
  version: "1"
  description: >-
    Runs the specs of one folder. An error has the shape of a failed result. An unknown key or query parameter is refused.
    An operation needs one of the rights in its x-rights, or "admin". Where a POST lists several, the body decides:
    a prompt or a signal takes "run", a result "answer", and an approval or the answer to an uncertain call "approve".
security: [{token: []}]
paths:
  /v1/runs:
    post:
      operationId: createRun
      x-rights: [run, answer, approve]
      summary: Start a run, with a prompt or with answers
      description: The run is stored before the reply, and goes on if the client disconnects.
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/wait"
        - name: Idempotency-Key
          in: header
          description: The same key gives the same run, and with another request a conflict.
          schema: {type: string, maxLength: 200}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RunRequest"}}}
      responses:
        "200": {$ref: "#/components/responses/Ended"}
        "202": {$ref: "#/components/responses/Run"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {$ref: "#/components/responses/Foreign"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}
    get:
      operationId: listRuns
      x-rights: [read]
      summary: List runs, the newest first
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/spec"
        - $ref: "#/components/parameters/session"
        - &status {name: status, in: query, schema: {enum: [queued, running, succeeded, suspended, failed, cancelled], type: string}}
        - $ref: "#/components/parameters/limit"
        - &cursor {name: cursor, in: query, description: The next_cursor of the previous page., schema: {type: string, pattern: "^[1-9][0-9]{0,14}$"}}
      responses:
        "200":
          description: A page of runs.
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
                  next_cursor: {type: string, description: Absent on the last page.}
        <<: &refusals
          "400": {$ref: "#/components/responses/Invalid"}
          "401": {$ref: "#/components/responses/NoToken"}
          "403": {$ref: "#/components/responses/Foreign"}
          "404": {$ref: "#/components/responses/NotFound"}
          "503": {$ref: "#/components/responses/Later"}
  /v1/runs/{id}:
    get:
      operationId: getRun
      x-rights: [read]
      summary: Get a run's result so far
      parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/wait"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {$ref: "#/components/responses/Run"}
        <<: *refusals
  /v1/runs/{id}/events:
    get:
      operationId: getEvents
      x-rights: [read]
      summary: Read or follow a run's events
      description: >-
        With "Accept: text/event-stream" the reply is a stream that ends after the terminal event.
        A stored event has its seq as its id. Deltas have none, and are not sent again.
        A JSON page ends before its events would pass 4 MiB, so a short page need not be the last.
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/id"
        - {name: after, in: query, description: The seq of the last event that is not wanted., schema: {type: integer, minimum: 0, maximum: 2147483647}}
        - {name: limit, in: query, description: The most events on a JSON page., schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
        - {name: Last-Event-ID, in: header, description: Takes the place of "after"., schema: {type: string, pattern: "^[0-9]{0,9}$"}}
      responses:
        "200":
          description: >-
            The events. A flow adds flow_outlined, step_started and step_finished. The last two have the step,
            such as pay[3], and its kind; step_finished also has a status, and a value or an error.
          content:
            application/json:
              schema:
                type: object
                required: [events, next_after, done]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next_after: {type: integer, description: The "after" of the next page.}
                  done: {type: boolean, description: There will be no further event.}
            text/event-stream: {}
        "204": {description: A stream was asked for after the terminal event.}
        <<: *refusals
  /v1/runs/{id}/cancel:
    post:
      operationId: cancelRun
      x-rights: [run]
      summary: Stop a run
      parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "202": {$ref: "#/components/responses/Run"}
        "409": {$ref: "#/components/responses/Conflict"}
        <<: *refusals
  /v1/runs/{id}/steer:
    post:
      operationId: steerRun
      x-rights: [run]
      summary: Add a user's message to a run
      description: The event "steered" says that the message has joined the conversation. If the run ends before that, the session's next run takes it.
      parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/tenant"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [message]
              additionalProperties: false
              properties: {message: {type: string, pattern: "\\S", description: At most 256 KiB., examples: [Be brief.]}}
      responses:
        "202": {$ref: "#/components/responses/Run"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Later"}
        <<: *refusals
  /v1/runs/{id}/files/{name}:
    get:
      operationId: getFile
      x-rights: [read]
      summary: Download a file that a run exported
      parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: "The file, as an attachment.", content: {application/octet-stream: {}}}
        <<: *refusals
  /v1/sessions:
    get:
      operationId: listSessions
      x-rights: [read]
      summary: List sessions by their latest runs, the newest first
      description: One request looks through at most 5,000 runs, so a short page need not be the last.
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/spec"
        - {name: q, in: query, description: "A part of the session's name, in any case.", schema: {$ref: "#/components/schemas/Search"}}
        - *status
        - $ref: "#/components/parameters/limit"
        - *cursor
      responses:
        "200":
          description: A page of sessions.
          content:
            application/json:
              schema:
                type: object
                required: [sessions]
                properties:
                  sessions: {type: array, items: {$ref: "#/components/schemas/LatestRun"}}
                  next_cursor: {type: string, description: Absent on the last page.}
        <<: *refusals
  /v1/sessions/{name}/events:
    get:
      operationId: getSessionEvents
      x-rights: [read]
      summary: Read the events of a session over its runs, the oldest first
      description: >-
        They are for reading: attachments come without their data, and a text of over 50,000 characters is shortened.
        The events of a run have both whole.
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/sessionName"
        - {name: runs, in: query, description: "Without a cursor, how many of the latest runs to begin with.", schema: {type: integer, minimum: 1, maximum: 100000, default: 50}}
        - {name: cursor, in: query, description: The next_cursor of the previous page., schema: {type: string, pattern: "^([^.\\x00]+\\.[0-9]{1,9})?$"}}
      responses:
        "200":
          description: A page of events.
          content:
            application/json:
              schema:
                type: object
                required: [events, next_cursor, more]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/ShownEvent"}}
                  next_cursor: {type: string}
                  more: {type: boolean, description: Further events are stored already.}
                  has_earlier_runs: {type: boolean, description: The first page has left out older runs.}
        <<: *refusals
  /v1/sessions/{name}/calls/{id}:
    get:
      operationId: getCall
      x-rights: [read]
      summary: Get all that it takes to decide on a call, or else what has become of it
      description: The reply is an empty object for a call of which nothing is known.
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/sessionName"
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
        - name: since
          in: query
          description: The since of the wait that is asked about. A call that has begun to wait again after that counts as not waiting.
          schema: {type: string, format: date-time}
        - name: key
          in: query
          description: The Idempotency-Key of an answer that has got no reply.
          schema: {type: array, maxItems: 16, items: {$ref: "#/components/schemas/Name"}}
      responses:
        "200": {description: The call., content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}}
        <<: *refusals
  /v1/sessions/{name}:
    get:
      operationId: getSession
      x-rights: [read]
      summary: Get where a session stands
      parameters: [{$ref: "#/components/parameters/sessionName"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The session., content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
        <<: *refusals
    delete:
      operationId: deleteSession
      x-rights: [admin]
      summary: Erase a session, with its runs, files, messages and waiting calls
      description: >-
        Its snapshots are refused from then on, and its name can be used again. A queued or interrupted run goes with it.
        If it is running, the reply is 409 with the reason "held".
      parameters: [{$ref: "#/components/parameters/sessionName"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "204": {description: It is deleted.}
        "409": {$ref: "#/components/responses/Conflict"}
        <<: *refusals
  /v1/sessions/{name}/messages:
    post:
      operationId: sendMessage
      x-rights: [run, answer, approve]
      summary: Send a session a prompt, a signal or answers, also while it has a run under way
      description: >-
        The message is checked and stored before the reply. It is delivered once, to the run under way or else to a new one.
        An answer to a call that does not wait gets 400. One to a call that has its answer gets 409 with the reason "answered",
        and the error says what was decided and by whom. One that comes too late may get 409 with the reason "expired".
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/sessionName"
        - name: Idempotency-Key
          in: header
          description: The same key stores the message once, and with another message is a conflict. Each session has keys of its own.
          schema: {type: string, maxLength: 200}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}
      responses:
        "202": {description: The message is stored., content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Later"}
        <<: *refusals
  /v1/sessions/{name}/cancel:
    post:
      operationId: cancelSession
      x-rights: [run]
      summary: Stop a session's run, and close its waits for a time or a signal and its background calls
      description: >-
        A call that waits for an answer in the foreground stays.
        If there is nothing to cancel, the reply is 409 with the reason "nothing_to_cancel".
      parameters: [{$ref: "#/components/parameters/sessionName"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: It is done. This is the last run that was ended., content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        "409": {$ref: "#/components/responses/Conflict"}
        <<: *refusals
  /v1/sessions/{name}/snapshot:
    get:
      operationId: getSnapshot
      x-rights: [admin]
      summary: Get a session as its last finished run left it
      parameters: [{$ref: "#/components/parameters/sessionName"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The snapshot., content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}
        <<: *refusals
  /v1/pending:
    get:
      operationId: listPending
      x-rights: [read]
      summary: List the calls that wait for an answer, the oldest first
      description: A call is listed from when it begins to wait until it has its answer, also while a run of its session is under way.
      parameters:
        - $ref: "#/components/parameters/tenant"
        - {name: all, in: query, description: Also list the waits for a time or a signal., schema: {type: boolean, default: false}}
        - $ref: "#/components/parameters/spec"
        - $ref: "#/components/parameters/session"
        - &context
          name: context
          in: query
          description: KEY=VALUE, of the spec's context layer. All must match.
          schema: {type: array, maxItems: 16, items: {type: string, pattern: "^[^\\x00=]*=[^\\x00]*$"}}
        - {name: older_than, in: query, schema: {$ref: "#/components/schemas/Duration"}}
        - $ref: "#/components/parameters/limit"
        - {name: cursor, in: query, description: The next_cursor of the previous page., schema: {$ref: "#/components/schemas/Text"}}
      responses:
        "200":
          description: A page of calls.
          content:
            application/json:
              schema:
                type: object
                required: [pending]
                properties:
                  pending: {type: array, items: {$ref: "#/components/schemas/Pending"}}
                  next_cursor: {type: string, description: Absent on the last page.}
        <<: *refusals
  /v1/inbox:
    get:
      operationId: searchInbox
      x-rights: [read]
      summary: Search and count the calls that the caller may answer, the urgent ones first
      description: >-
        A call is urgent if it is a question of high urgency, or has less than 15 minutes left. One that has expired is left out.
        The list may be half a second old, or more if very many calls wait.
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/spec"
        - $ref: "#/components/parameters/session"
        - *context
        - {name: q, in: query, description: "Words that must all occur, in any case.", schema: {$ref: "#/components/schemas/Search"}}
        - {name: kind, in: query, schema: &kind {enum: [approval, question, result, uncertain], type: string}}
        - {name: include_others, in: query, description: Also list the calls that the caller may not answer., schema: {type: boolean, default: false}}
        - {name: order, in: query, schema: {enum: [oldest, newest], type: string, default: oldest}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 1073741823, default: 0}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: A page of calls, with counts of all.
          content:
            application/json:
              schema:
                type: object
                required: [calls, total, urgent, kinds, specs, others, answerable]
                properties:
                  calls:
                    type: array
                    items:
                      type: object
                      required: [tool_call_id, tool_name, kind, since, session, spec]
                      properties:
                        tool_call_id: {type: string}
                        tool_name: {type: string}
                        kind: *kind
                        urgent: {type: boolean}
                        since: {type: string, format: date-time}
                        session: {type: string}
                        tenant: {type: string}
                        spec: {type: string}
                  total: {type: integer, description: The calls that the query selects.}
                  urgent: {type: integer, description: Those of them that are urgent.}
                  kinds: {type: object, additionalProperties: {type: integer}, description: The total that each kind would give.}
                  specs: {type: object, additionalProperties: {type: integer}, description: The total that each spec would give.}
                  others: {type: integer, description: The calls that match and that the caller may not answer.}
                  answerable: {type: integer, description: "All that the caller may answer, whatever the query."}
        <<: *refusals
  /v1/specs:
    get:
      operationId: listSpecs
      x-rights: [run, read]
      summary: List the specs that the caller may use
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200":
          description: The specs, by name.
          content:
            application/json:
              schema:
                type: object
                required: [specs]
                properties:
                  specs: {type: array, items: {$ref: "#/components/schemas/Spec"}}
        <<: *refusals
  /v1/specs/{name}:
    get:
      operationId: getSpec
      x-rights: [run, read]
      summary: Get a spec's inputs, steps and schedules
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The spec., content: {application/json: {schema: {$ref: "#/components/schemas/Spec"}}}}
        <<: *refusals
  /v1/usage:
    get:
      operationId: getUsage
      x-rights: [read]
      summary: Total the runs, tokens and cost, also of pruned and deleted sessions
      parameters:
        - $ref: "#/components/parameters/tenant"
        - name: by
          in: query
          description: What to group and sort by. Without it all runs are one group.
          schema: {type: array, items: {enum: [tenant, spec, day], type: string}}
        - {name: since, in: query, description: "Only from the start of the day, in UTC, that was this long ago.", schema: {$ref: "#/components/schemas/Duration"}}
      responses:
        "200":
          description: A total for each group and currency.
          content:
            application/json:
              schema:
                type: object
                required: [usage]
                properties:
                  usage: {type: array, items: {$ref: "#/components/schemas/UsageTotal"}}
        <<: *refusals
  /v1/me:
    get:
      operationId: getMe
      summary: Who is calling, and what they can do
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The principal., content: {application/json: {schema: {$ref: "#/components/schemas/Principal"}}}}
        <<: *refusals
  /metrics:
    get:
      operationId: getMetrics
      x-rights: [admin]
      summary: This node's metrics, for Prometheus
      description: A principal with a tenant or a list of specs gets only the series that count nothing else.
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The text format., content: {text/plain: {schema: {type: string}}}}
        <<: *refusals
  /healthz:
    get:
      operationId: getHealth
      summary: Whether this node reaches its store and is not stopping
      security: []
      responses:
        "200": {description: It is well., content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}}
        "403": {$ref: "#/components/responses/Foreign"}
        "503": {$ref: "#/components/responses/Later"}
  /openapi.json:
    get:
      operationId: getOpenAPI
      summary: This description
      security: []
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}
        "403": {$ref: "#/components/responses/Foreign"}
  /:
    get:
      operationId: getInbox
      summary: The inbox, which asks for the token
      security: []
      responses:
        "200": {description: The page., content: {text/html: {schema: {type: string}}}}
        "403": {$ref: "#/components/responses/Foreign"}
webhooks:
  runEnded:
    post:
      summary: A run's terminal event, at least once, signed as Standard Webhooks are
      parameters:
        - {name: webhook-id, in: header, required: true, description: The run's id., schema: {type: string}}
        - {name: webhook-timestamp, in: header, required: true, schema: {type: string}}
        - {name: webhook-signature, in: header, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
      responses: {2XX: {description: Delivered. After any other answer it is sent again.}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string, minLength: 1, pattern: "^[^\\x00]*$"}}
    name: {name: name, in: path, required: true, schema: {type: string, minLength: 1, pattern: "^[^\\x00]*$"}}
    sessionName: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    tenant:
      name: tenant
      in: query
      description: The tenant to act in, for a principal that has none. A principal that has one can name only its own.
      schema: {type: string, minLength: 1, maxLength: 200, pattern: "^[^\\x00-\\x1f\\x7f-\\x9f]*$"}
    spec: {name: spec, in: query, schema: {$ref: "#/components/schemas/Text"}}
    session: {name: session, in: query, schema: {$ref: "#/components/schemas/Text"}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
    wait: {name: wait, in: query, description: "Holds the reply until the run ends, for this long and at most 10 minutes.", schema: {$ref: "#/components/schemas/Duration"}}
  responses:
    Run:
      description: The result so far.
      content: &run {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
      links: &links
        run: {operationId: getRun, parameters: {id: $response.body#/run_id}}
        events: {operationId: getEvents, parameters: {id: $response.body#/run_id}}
        cancel: {operationId: cancelRun, parameters: {id: $response.body#/run_id}}
        steer: {operationId: steerRun, parameters: {id: $response.body#/run_id}}
        message: {operationId: sendMessage, parameters: {name: $response.body#/session}}
        cancelSession: {operationId: cancelSession, parameters: {name: $response.body#/session}}
        snapshot: {operationId: getSnapshot, parameters: {name: $response.body#/session}}
    Ended: {description: The run ended within the wait. Its status says how., content: *run, links: *links}
    Invalid: {description: "The request is wrong, and nothing was changed.", content: &error {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
    NoToken: {description: "The token is missing, wrong or expired.", content: *error}
    Foreign: {description: "The principal lacks the right (reason forbidden) or may not approve the call (not_approver), the Host or the Origin is not this server's, or the program that serves the API forbids the request.", content: *error}
    NotFound: {description: "There is no such thing, it was pruned, or it is outside the principal's tenant or specs.", content: *error}
    Conflict: {description: "The session, the run or the call is in a state that does not allow this, or the key was used for another request.", content: *error}
    TooLarge: {description: The body is larger than 48 MiB., content: *error}
    Later:
      description: The queue or the session's mailbox is full, the store or the issuer of tokens does not answer, or the node is stopping.
      headers: {Retry-After: {required: true, description: Seconds., schema: {type: integer}}}
      content: *error
  schemas:
    Text: {type: string, pattern: "^[^\\x00]*$"}
    Name: {type: string, description: At most 200 bytes., maxLength: 200, pattern: "^[^\\x00-\\x1f\\x7f-\\x9f]*[^\\s\\x00-\\x1f\\x7f-\\x9f][^\\x00-\\x1f\\x7f-\\x9f]*$"}
    Duration: {type: string, description: "Such as 30s, 5m, 1h30m, 7d, or a number of seconds.", examples: [30s]}
    RunRequest:
      examples: [{spec: deploy, prompt: Ship 2.4}]
      type: object
      additionalProperties: false
      properties:
        spec:
          type: [string, "null"]
          description: >-
            The name of a spec that is served. A new session needs it, and for one that exists it defaults to the session's own.
            For denials and errors alone, the session's spec need not be served.
        prompt: {type: [string, "null"], description: "Without it and without answers: resume, or else the spec's own prompt. A flow needs none."}
        attachments: &attachments
          type: [array, "null"]
          items:
            type: object
            additionalProperties: false
            required: [media_type]
            properties: {name: {type: [string, "null"]}, media_type: {type: string}, data: {type: [string, "null"], contentEncoding: base64}}
        inputs: {type: [object, "null"]}
        session: {type: [string, "null"], maxLength: 200, description: "The session to start or continue. Default: a new one."}
        session_snapshot: {description: "Only for an admin, and if the server accepts snapshots.", anyOf: [{$ref: "#/components/schemas/Snapshot"}, {type: "null"}]}
        deferred_tool_results: {anyOf: [{$ref: "#/components/schemas/Answers"}, {type: "null"}]}
        since: &since
          type: [string, "null"]
          format: date-time
          description: >-
            With answers, the since of their call as the sender saw it, or the latest of several.
            If a call has begun to wait again after that, the reply is 409 with the reason "waits_again".
        abandon: {type: [boolean, "null"], description: "Close the waiting calls as errors, or give up an unfinished flow, so that the prompt can follow."}
        allow_drift: {type: [boolean, "null"], description: Go on even if a change of the spec loses state or alters a waiting call's tool.}
    Message:
      description: Has exactly one of prompt, signal and deferred_tool_results. Attachments go with a prompt.
      examples: [{prompt: "Any news?"}, {signal: {name: paid, value: {amount: 12}}}]
      type: object
      minProperties: 1
      additionalProperties: false
      properties:
        prompt: {type: [string, "null"], description: It is held while the turn's own calls wait or a flow is unfinished.}
        attachments: *attachments
        signal:
          description: It is kept until something waits for it, and ends one wait.
          type: [object, "null"]
          required: [name]
          additionalProperties: false
          properties:
            name: {type: string, minLength: 1}
            value: {description: "At most 1 MiB. Default, also for null: true."}
        deferred_tool_results: {anyOf: [{$ref: "#/components/schemas/Answers"}, {type: "null"}]}
        since: *since
    Search: {type: string, maxLength: 200, pattern: "^[^\\x00]*$"}
    ShownEvent:
      type: object
      description: An Event, without the data of its attachments and with very long texts shortened.
      required: [seq, run_id, time, type, path, data]
    AttachmentKinds:
      type: array
      description: The kinds of attachment that a run can use. Any other reaches the model only as a note.
      items: {enum: [text, pdf, office, image, other]}
    LatestRun:
      type: object
      required: [run_id, session, spec, status, created_at, usage, held]
      properties:
        run_id: {type: string}
        session: {type: string}
        tenant: {type: string}
        spec: {type: string}
        status: {enum: [queued, running, succeeded, suspended, failed, cancelled]}
        created_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        usage: {type: object, description: "That of this run, once it has ended."}
        held: {type: boolean, description: A process is executing it.}
        resumes_at: {type: string, format: date-time, description: It waits out a rate limit until then.}
        cancelled_by: {type: string}
    Session:
      type: object
      required: [session, spec, usage, undelivered_messages]
      properties:
        session: {type: string}
        tenant: {type: string}
        spec: {type: string}
        run: {$ref: "#/components/schemas/LatestRun"}
        usage: {type: object, description: That of all its runs so far.}
        undelivered_messages:
          type: array
          description: The prompts, steering and signals that are stored and not yet delivered.
          items:
            type: object
            required: [kind, arrived_at]
            properties:
              kind: {type: string}
              text: {type: string, description: Its start. Absent if a guardrail may have yet to check it.}
              signal: {type: string}
              by: {type: string}
              arrived_at: {type: string, format: date-time}
    Call:
      type: object
      properties:
        waiting: {$ref: "#/components/schemas/Pending"}
        may_answer: {type: boolean, description: "The caller may approve it, or give its result."}
        may_deny: {type: boolean}
        stored_keys: {type: array, items: {type: string}, description: Those of the keys asked about with which a message or a run is stored.}
        tool:
          type: object
          description: Absent if the tool has changed, or is known only to a run, as an MCP server's is.
          properties:
            description: {type: string}
            agent: {type: string, description: The spec of the sub-agent that has made the call.}
            parameters: {description: The JSON Schema of the arguments that are not fixed.}
            attachment_kinds: {$ref: "#/components/schemas/AttachmentKinds"}
        files:
          type: array
          description: What the session's latest twenty runs have exported.
          items: {type: object, required: [run_id, name, size]}
        decision:
          type: object
          description: The answer that the call has.
          required: [kind, at]
          properties:
            kind: {enum: [approved, denied, result, error, abandoned]}
            by: {type: string}
            at: {type: string, format: date-time}
        events:
          type: array
          description: "Of a call that does not wait, those about it in the last run that has any, among the session's latest twenty."
          items: {$ref: "#/components/schemas/ShownEvent"}
    Spec:
      type: object
      required: [name, needs_prompt, keeps_history, attachment_kinds]
      properties:
        name: {type: string}
        description: {type: string}
        inputs: {type: object, description: A JSON Schema for each. One with no default is required.}
        needs_prompt: {type: boolean}
        keeps_history: {type: boolean, description: A later prompt sees the earlier ones.}
        attachment_kinds: {$ref: "#/components/schemas/AttachmentKinds"}
        flow: {type: array, items: {$ref: "#/components/schemas/Step"}}
        schedules:
          type: array
          description: Only for a principal with no tenant who may read.
          items:
            type: object
            required: [layer, cron, timezone]
            properties:
              layer: {type: string}
              cron: {type: string}
              timezone: {type: string}
              next_tick: {type: string, format: date-time}
              last_tick: {type: string, format: date-time}
              last_session: {type: string}
              skipped_tick: {type: string, format: date-time}
              skip_reason: {type: string}
    Step:
      type: object
      required: [name, kind, does]
      properties:
        name: {type: string, description: "As events have it, without its place in loops."}
        id: {type: string}
        kind: {type: string}
        does: {type: string, description: In a few words.}
        if: {type: string}
        schema: {description: That of a signal's value.}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        cases:
          type: array
          items: {type: object, required: [steps], properties: {when: {type: string}, steps: {type: array, items: {$ref: "#/components/schemas/Step"}}}}
    Principal:
      type: object
      required: [name, can]
      properties:
        name: {type: string}
        can: {type: array, items: {enum: [run, read, answer, approve, admin]}}
        groups: {type: array, items: {type: string}}
        tenant: {type: string, description: Absent for a principal that sees all tenants.}
        specs: {type: array, items: {type: string}, description: Absent for a principal that sees all specs.}
    UsageTotal:
      type: object
      required: [runs, requests, input_tokens, cached_input_tokens, output_tokens, reasoning_tokens]
      properties:
        tenant: {type: string, description: Absent for the runs with no tenant.}
        spec: {type: string}
        day: {type: string, format: date, description: "On which the runs were created, in UTC."}
        runs: {type: integer}
        requests: {type: integer}
        input_tokens: {type: integer, description: Cached ones included.}
        cached_input_tokens: {type: integer}
        output_tokens: {type: integer}
        reasoning_tokens: {type: integer}
        cost: {type: string, description: A decimal number. Absent if no price is known.}
        currency: {type: string}
    Receipt:
      type: object
      required: [session]
      properties:
        session: {type: string}
        repeated: {type: boolean, description: "An earlier request with this key has stored the message, and this one has added nothing."}
        run_id: {type: string, description: "The run that was under way or was queued for the message, if any. A later run may be the one that takes it."}
    Run:
      description: >-
        A principal without "read" gets the result only of a run that its own request starts; of another it gets the status.
        The calls that wait while the conversation goes on are in background_calls, whatever the status.
        A run that has ended has its context, and a suspended one has in text what the model last said.
        A flow's failed step gives the error code step_failed, with the step as its reason. For a wide flow,
        more_deferred counts the waiting calls that deferred_tool_calls leaves out; /v1/pending lists them all.
      allOf:
        - $ref: "#/components/schemas/Result"
        - type: object
          required: [spec, created_at]
          properties: {created_at: {type: string, format: date-time}, ended_at: {type: string, format: date-time}}
    Refusal:
      allOf:
        - $ref: "#/components/schemas/Result"
        - {type: object, required: [error], properties: {status: {const: failed}}}
    Pending:
      type: object
      required: [tool_call_id, tool_name, kind, args, session, spec, run_id, age_seconds]
      properties:
        tool_call_id: {type: string}
        tool_name: {type: string}
        kind: {enum: [result, approval, uncertain, time, signal], description: "The last two take no answer, and are listed only with all=true."}
        background: {type: boolean, description: The conversation goes on while it waits.}
        wake_at: {type: string, format: date-time, description: When a wait for a time ends.}
        signal: {type: string, description: The name of the signal that it waits for.}
        reason: {type: string, description: "Why a guard or the tool asked for the wait, if it said."}
        args: {description: Exactly what an approval runs.}
        path: {type: array, items: {type: string}, description: The calls that lead to the sub-agent that made this one.}
        step: {type: string, description: "The step of a flow that it belongs to, such as pay[3], or sub/pay in a sub-agent's flow."}
        since: {type: string, format: date-time}
        expires_at: {type: string, format: date-time, description: When the wait ends by itself.}
        age_seconds: {type: integer}
        session: {type: string}
        tenant: {type: string, description: "A principal with no tenant passes it as ?tenant= to answer the call."}
        spec: {type: string}
        approvers: {type: array, items: {type: array, items: {type: string}}, description: "Lists of groups and names. Whoever approves must be in each."}
        requesters: {type: array, items: {type: string}, description: "Those who may not approve it, having prompted, steered or signalled."}
        run_id: {type: string, description: "The run that left it waiting, which may still be under way."}
        context: {type: object, additionalProperties: {type: string}}
        prompt: {type: string, description: The start of the user's message that led to the call.}
        text: {type: string, description: The start of what the model said as it made the call.}
        inputs: {type: object, additionalProperties: {type: string}, description: "Of a flow, those of its inputs that are short, as text."}
        form:
          type: object
          description: Of an ask_human call, with its defaults filled in.
          required: [question, fields, actions]
          properties: {question: {type: string}, fields: {type: array}, actions: {type: array}}
