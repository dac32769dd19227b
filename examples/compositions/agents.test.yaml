cases:
  - name: the sub-agent's question reaches the person
    expect:
      waiting: [{tool: ask_human, args: {question: "Window or aisle?"}}]

  - name: the answer goes back down, and the booking comes up
    answers: [{tool: ask_human, result: By the window.}]
    expect:
      calls: [{tool: booker}, {tool: ask_human}]
      output: Seat 41 on the 08:25 is yours.

  - name: the planner copes with a full train
    script:
      - tool_calls: [{name: booker, arguments: {task: Book a seat.}}]
      - text: The train is full.
    stubs: [{tool: booker, error: There is no seat left.}]
    expect:
      no_calls: [{tool: ask_human}]
      output_matches: full
