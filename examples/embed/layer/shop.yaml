inputs:
  customer: {type: string}
layers:
  - type: context
    config: {values: {customer: "${inputs.customer}"}}
  - type: coupons
    config: {per_session: 1}
  - type: history
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: issue_coupon}]
        - text: Here is a coupon.
        - tool_calls: [{name: issue_coupon}]
        - text: Sorry, that was the last one.
