cases:
  - name: asks, then books
    prompt: Book a seat on Friday morning.
    inputs: {city: Bergen}
    answers: [{tool: ask_human, result: By the window.}]
    expect:
      output: {departure: "08:25", seat: 41}
