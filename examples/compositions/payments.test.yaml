cases:
  - name: pays the small ones at once
    stubs: [{step: pay, result: paid}]
    expect:
      waiting: [{step: "pay[1]"}, {step: "pay[3]"}]
      no_steps: ["pay[1]", "pay[3]"]

  - name: leaves out what is denied
    stubs: [{step: pay, result: paid}]
    answers:
      - {step: "pay[1]", approve: true}
      - {step: "pay[3]", approve: false}
    expect:
      output: {total: 4340.49, unpaid: [Auditor]}
