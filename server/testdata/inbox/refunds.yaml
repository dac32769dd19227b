description: Answers customers, and refunds an order once someone in finance agrees.
inputs:
  customer: {type: string, title: Customer, description: Their number in the shop., default: C-1042}
layers:
  - type: history
  - {type: context, config: {values: {customer: "${inputs.customer}"}}}
  - type: policy
    config:
      rules:
        - {tools: refund, action: confirm, approvers: [finance], expires: 4h, reason: A refund of over 100 euros needs someone in finance.}
  - type: tools
    config:
      tools:
        - name: find_order
          parameters: {type: object, properties: {order: {type: string}}}
          command: [echo, '{"item": "Espresso machine", "paid": 249.9, "delivered": "2026-12-18"}']
        - name: refund
          description: Pay an order back, in whole or in part.
          parameters:
            type: object
            required: [order, amount]
            properties:
              order: {type: string, title: Order}
              amount: {type: number, title: Amount, description: In euros., minimum: 1}
              method: {enum: [card, voucher], title: Paid by}
              notify: {type: boolean, title: Tell the customer}
              customer: {type: string}
          fixed: {customer: "${context.customer}"}
          command: [echo, "Refunded ${args.amount} for ${args.order}."]
  - type: model
    config:
      provider: script
      price: {input: 2.5, output: 10}
      script:
        - tool_calls: [{name: find_order, arguments: {order: A-4411}}]
        - text: The machine arrived **13 days ago** and the photo shows a cracked tank, so it is covered. I suggest a full refund.
          tool_calls: [{name: refund, arguments: {order: A-4411, amount: 249.9, method: card, notify: true}}]
        - text: |
            The refund is on its way:

            | Order | Amount | Arrives |
            |---|--:|---|
            | A-4411 | 249.90 | in 3 to 5 days |

            - You need not send the machine back.
            - Our [terms](https://shop.example/terms) have the details.
        - text: You are welcome.
