cases:
  - name: finds the page that has the answer
    prompt: How do I record a real model's turns and replay them in a test?
    script:
      - text: Run compose test with --record [1].
    expect:
      retrieved: testing.md
      output_matches: --record
