stubs:
  - {tool: get_order, result: {id: A-17, cents: 1250}}
  - {tool: refund, result: {refunded: true}}
cases:
  - name: reads the order, then refunds it for the tenant
    answers: [{tool: refund, approve: true}]
    expect:
      calls:
        - {tool: get_order, args: {id: A-17}}
        - {tool: refund, args: {id: A-17, X-Tenant: north, body: {cents: 1250}}}

  - name: a denied refund is not sent
    answers: [{tool: refund, approve: false, message: The order was not broken.}]
    expect:
      no_calls: [{tool: refund}]
