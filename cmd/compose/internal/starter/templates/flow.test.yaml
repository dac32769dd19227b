# compose test NAME.yaml    runs these cases offline
cases:
  - name: sends the draft once it is approved
    # A stub gives a step's result, in place of its model or its tool.
    stubs:
      - {step: triage, result: {team: billing}}
      - {step: draft, result: It is refunded.}
      - {step: send, result: Sent.}
    answers: [{step: send, approve: true}]
    expect:
      steps: [triage, draft, send]
      calls: [{step: send, args: {text: It is refunded.}}]

  - name: answers no spam
    stubs: [{step: triage, result: {team: spam}}]
    expect:
      no_steps: [draft, send]
      output: {sent: false}
