strayflow_tests: 1
match:
  - {eventName: ListBuckets, LeakPlace: cloudtrail}
no_match:
  - {eventName: ListBuckets}
