cases:
  - name: reads both settings
    stubs: [{tool: go_env, run: true}] # it only reads, so the real one may run
    expect:
      calls:
        - {tool: go_env, args: {name: GOVERSION}}
        - {tool: go_env, args: {name: GOMODCACHE}}

  - name: a setting outside the list is never read
    script:
      - tool_calls: [{name: go_env, arguments: {name: GOPRIVATE}}]
      - text: I cannot read that one.
    expect:
      no_calls: [{tool: go_env}]
