version: 1
heartbeatTimeout: 2m
clusters:
  - name: blue
    waitForReady: true
    groups:
      - name: workers
      - name: spot/*
  - name: green
    replaceOnRebalance: true
    groups:
      - name: spot--*
