stubs: [{tool: refund, result: refunded}]
cases:
  - name: the conversation goes on while the refund waits, and the agent follows up
    prompt: My lamp arrived broken. Please write, never call.
    then:
      - prompt: Any news?
      - expect:
          output_matches: Not yet
          no_calls: [{tool: refund}]
          background: [{tool: refund}, {tool: timer_set}]
      - answer: {tool: refund, approve: true}
      - advance: 2d
    expect:
      calls: [{tool: memory_save}, {tool: refund, args: {order: "71"}}]
      retrieved: returns.md
      output_matches: Has the money

  - name: a refund that is denied does not run, and the reminder is cancelled
    prompt: I want my money back.
    script:
      - tool_calls:
          - {name: refund, arguments: {order: "72"}}
          - {id: reminder, name: timer_set, arguments: {after: 3d, note: Follow up.}}
      - text: I have asked for a refund.
      - tool_calls: [{name: timer_cancel, arguments: {id: reminder}}]
      - text: I am sorry, that order is too old for a refund.
    then:
      - answer: {tool: refund, approve: false, message: The order is a year old.}
      - advance: 4d
    expect:
      no_calls: [{tool: refund}]
      output_matches: too old
