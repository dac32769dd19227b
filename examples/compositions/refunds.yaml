# A policy at work, with a scripted model: the small refund goes through, the
# large one waits for an approval, and closing the account is denied.
#
#   compose run refunds.yaml --snapshot refunds.json
#   compose resume refunds.yaml --snapshot refunds.json --approve all
description: Refunds small amounts by itself, and asks before large ones.
layers:
  - type: prompt
    config:
      user: Refund both of my orders and close my account.
  - type: history
  - type: policy
    config:
      default: deny
      rules:
        - tools: refund
          when: {amount: {maximum: 50}}
          action: allow
        - tools: refund
          action: confirm
          expires: 2d
        - tools: close_*
          action: deny
          reason: Accounts are closed by the support team.
  - type: tools
    config:
      tools:
        - name: refund
          description: Pay an amount back.
          parameters: {type: object, properties: {amount: {type: number}}, required: [amount]}
          command: [echo, "refunded ${args.amount}"]
        - name: close_account
          description: Close the customer's account.
          command: [echo, closed]
  - type: model
    config:
      provider: script
      script:
        - tool_calls:
            - {name: refund, arguments: {amount: 20}}
            - {name: refund, arguments: {amount: 400}}
            - {name: close_account}
        - text: Both orders are refunded. The support team can close your account.
