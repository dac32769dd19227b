# compose test NAME.yaml           runs these cases offline
# compose test NAME.yaml --live    runs them with the spec's model
cases:
  - name: looks the order up
    prompt: Where is order B-2?
    # What the model says. Leave it out, and --record captures a real model's turns.
    script:
      - tool_calls: [{name: find_order, arguments: {id: B-2}}]
      - text: Order B-2 was delivered yesterday.
    # In a test no tool runs by itself: a stub gives its result.
    stubs:
      - {tool: find_order, result: Order B-2 was delivered yesterday.}
    expect:
      calls: [{tool: find_order, args: {id: B-2}}]
      output_matches: (?i)delivered
