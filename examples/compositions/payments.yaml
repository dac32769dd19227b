# Pays a list of invoices. Each one above 1,000 waits for an approval of its own, and
# holds up no other. It has no model at all.
#
#   compose run payments.yaml --session friday --no-input
#   compose pending --session friday
#   compose resume --session friday --approve ID    # or --deny ID, in any order
description: Pays invoices, and asks before each large one.
inputs:
  invoices:
    type: array
    items:
      type: object
      properties:
        to: {type: string}
        amount: {type: number}
      required: [to, amount]
    default:
      - {to: Paper Mill, amount: 120.50}
      - {to: Landlord, amount: 4200}
      - {to: Courier, amount: 19.99}
      - {to: Auditor, amount: 2500}
layers:
  - type: flow
    config:
      steps:
        - id: invoices
          for_each: "${inputs.invoices}"
          as: invoice
          steps:
            - id: pay
              call: transfer
              with: {to: "${invoice.to}", amount: "${invoice.amount}"}
              on_error: continue # one that is denied does not stop the others
            - value: {to: "${invoice.to}", amount: "${invoice.amount}", paid: "${errors.pay == nil}"}
      output:
        total: "${sum(filter(steps.invoices, .paid), .amount)}"
        unpaid: "${map(filter(steps.invoices, !.paid), .to)}"

  - type: policy
    config:
      rules:
        - tools: transfer
          when: {amount: {exclusiveMinimum: 1000}}
          action: confirm
          reason: It is above 1,000.

  - type: tools
    config:
      tools:
        - name: transfer
          description: Pay an amount.
          parameters:
            type: object
            properties:
              to: {type: string}
              amount: {type: number}
            required: [to, amount]
          command: [echo, "paid ${args.amount} to ${args.to}"]
