# Each installation reports for itself. Older releases write one report, with the state as a number.
- apiVersion: '*.solo.io/v1'
  when: has(status.statuses) || has(status.reportedBy)
  failed: >-
    has(status.statuses) ? status.statuses.exists(each, status.statuses[each].?state.orValue(0) in ['Rejected', 2])
    : status.?state.orValue(0) in ['Rejected', 2]
  current: >-
    has(status.statuses) ? size(status.statuses) > 0
    && status.statuses.all(each, status.statuses[each].?state.orValue(0) in ['Accepted', 1])
    : status.?state.orValue(0) in ['Accepted', 1]
