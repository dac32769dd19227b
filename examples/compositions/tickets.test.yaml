cases:
  - name: drafts again until the review passes, then sends
    prompt: I was charged twice.
    stubs:
      - {step: triage, result: {team: payments}}
      - {step: draft, result: It is refunded.}
      - {step: "review[0]", result: {ok: false, notes: Say sorry.}}
      - {step: "review[1]", result: {ok: true, notes: ""}}
      - {step: send, result: Sent.}
    answers: [{step: send, approve: true}]
    expect:
      steps: [triage, "draft[0]", "review[0]", "draft[1]", "review[1]", send]
      calls: [{step: "draft[1]", args: {task: "Answer this ticket: I was charged twice. Say sorry."}}]
      output: {sent: true, team: payments}

  - name: answers no spam
    prompt: Buy cheap watches!
    stubs: [{step: triage, result: {team: spam}}]
    expect:
      no_steps: [draft, send]
      output: {sent: false, team: spam}
