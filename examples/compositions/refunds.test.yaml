stubs: [{tool: refund, result: refunded}]
cases:
  - name: only the small refund goes through by itself
    expect:
      calls: [{tool: refund, args: {amount: 20}}]
      waiting: [{tool: refund, args: {amount: 400}}]
      no_calls: [{tool: refund, args: {amount: 400}}, {tool: close_account}]

  - name: the large one follows its approval
    answers: [{tool: refund, args: {amount: 400}, approve: true}]
    expect:
      calls: [{tool: refund, args: {amount: 20}}, {tool: refund, args: {amount: 400}}]
      no_calls: [{tool: close_account}]
