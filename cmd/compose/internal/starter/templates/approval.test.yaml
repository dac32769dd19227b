# compose test NAME.yaml           runs these cases offline
# compose test NAME.yaml --live    runs them with the spec's model
cases:
  - name: ships once it is approved
    # What the model says. Leave it out, and --record captures a real model's turns.
    script: &ship
      - tool_calls: [{name: ship, arguments: {version: "2.4"}}]
      - text: Done.
    answers: [{tool: ship, approve: true}]
    # In a test no tool runs by itself: a stub gives its result.
    stubs: [{tool: ship, result: Shipped 2.4.}]
    expect:
      calls: [{tool: ship, args: {version: "2.4"}}]

  - name: ships nothing by itself
    script: *ship
    expect:
      waiting: [{tool: ship}]
      no_calls: [{tool: ship}]
