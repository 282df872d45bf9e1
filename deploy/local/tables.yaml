tables:
  customer:
    title: Customers, from a staging table
    source: stg.Customer
    target: dbo.Customer
    newestBy: ModifiedDate

  product:
    title: Products, from a folder in the lake
    target: dbo.Product
    copy:
      path: lake/product
      marker: _SUCCESS
