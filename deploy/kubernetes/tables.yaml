# Replace this with your own, from deltaworker init.
tables:
  customer:
    source: stg.Customer
    target: dbo.Customer
