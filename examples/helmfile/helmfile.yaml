# No `needs`: the order is on the objects, so it also holds for a subset and across runs.
releases:
  - name: logging
    namespace: stack
    chart: ./chart

  - name: mesh
    namespace: stack
    chart: ./chart
    values: [{after: logging}]

  - name: web
    namespace: stack
    chart: ./chart
    labels: {tier: apps}
    values: [{after: mesh}]

  - name: api
    namespace: stack
    chart: ./chart
    labels: {tier: apps}
    values: [{after: mesh}]
