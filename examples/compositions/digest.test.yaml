cases:
  - name: gives the digest each summary, in the order of the files
    stubs:
      - {step: "summary[0]", result: North.}
      - {step: "summary[1]", result: South.}
      - {step: "summary[2]", result: West.}
      - {step: digest, result: All is well.}
    expect:
      calls:
        - step: digest
          args: {prompt: "Write one paragraph for the team from these notes.\n\nNorth.\nSouth.\nWest."}
      output: All is well.
