cases:
  - name: writes a reply
    prompt: "Answer this ticket: I was charged twice."
    expect:
      output_matches: refunded
