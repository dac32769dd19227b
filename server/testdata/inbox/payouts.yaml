description: Pays each seller, once the bank has confirmed the day's takings.
inputs:
  sellers: {type: integer, title: Number of sellers, minimum: 1}
  dry_run: {type: boolean, title: Only pretend, default: false}
layers:
  - type: tools
    config:
      tools:
        - {func: ship}
        - {name: pay, description: Send money to a seller., parameters: {type: object}, confirm: true, command: [echo, paid]}
  - type: flow
    config:
      steps:
        - {id: list, value: "${1..inputs.sellers}"}
        - id: prepare
          parallel:
            - {id: rates, call: ship}
            - {id: rehearse, if: "${inputs.dry_run}", call: ship}
        - id: sellers
          for_each: "${steps.list}"
          as: seller
          steps:
            - {id: check, if: "${seller % 400 == 0}", fail: The account is closed., on_error: continue}
            - switch:
                - when: "${seller % 7 == 0}"
                  steps: [{id: large, call: pay, with: {seller: "${seller}"}, on_error: continue}]
                - steps: [{id: small, value: paid}]
        - {id: booked, wait_for: booked, timeout: 3d, schema: {type: object, properties: {entry: {type: integer, title: Entry}}, required: [entry]}}
      output: {sellers: "${len(steps.sellers)}", booked: "${steps.booked}"}
