cases:
  - name: ships to the chosen target once a person agrees
    prompt: Ship 2.4
    inputs: {target: production}
    answers:
      - {tool: ask_human, result: "Yes"}
      - {tool: ship, approve: true}
    stubs: [{tool: ship, result: shipped}]
    expect:
      calls: [{tool: ship, args: {version: "2.4", target: production}}]
      output: {version: "2.4", shipped: true}

  - name: ships nothing without an approval
    prompt: Ship 2.4
    answers: [{tool: ask_human, result: "Yes"}]
    expect:
      waiting: [{tool: ship, args: {target: staging}}]
      no_calls: [{tool: ship}]
