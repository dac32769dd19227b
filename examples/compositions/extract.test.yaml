x-invoice: &invoice |
  Paper Mill, 3 March 2026
  Total: 120.50 euros
cases:
  - name: a currency that is no code is asked for again
    prompt: *invoice
    script:
      - tool_calls: [{name: final_output, arguments: {supplier: Paper Mill, date: "2026-03-03", total: 120.50, currency: euros}}]
      - tool_calls: [{name: final_output, arguments: {supplier: Paper Mill, date: "2026-03-03", total: 120.50, currency: EUR}}]
    expect:
      output: {supplier: Paper Mill, date: "2026-03-03", total: 120.5, currency: EUR}

  - name: prose is never passed on as figures
    prompt: *invoice
    script: [{text: It is an invoice.}, {text: For paper.}, {text: That is all.}]
    expect:
      error: invalid_output
