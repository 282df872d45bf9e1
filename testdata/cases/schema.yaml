# Schema drift: what the worker creates, follows and refuses to touch.

- name: a-missing-table-is-named
  target: [Id int NOT NULL]
  primaryKey: [Id]
  loads:
    - {definition: {source: stg.Nowhere}, error: missing_object, message: [stg.Nowhere]}
    - {definition: {source: stg.T, target: dbo.Nowhere}, error: missing_object, message: [dbo.Nowhere, createTarget]}

- name: a-missing-column-is-named-with-its-field
  target: [Id int NOT NULL, Name nvarchar(9), OnlyHere int]
  source: [Id int, Name nvarchar(9)]
  primaryKey: [Id]
  loads:
    - {source: [[1, Ada]], definition: {keys: [Idd]}, error: invalid_definition, message: [keys, Idd]}
    - {definition: {keys: null, compare: [Nme]}, error: invalid_definition, message: [compare, Nme]}
    - {definition: {compare: null, ignore: [Nme]}, error: invalid_definition, message: [ignore, Nme]}
    - {definition: {ignore: null, newestBy: Nme}, error: invalid_definition, message: [newestBy, Nme]}
    - {definition: {newestBy: null, deleteWithin: [OnlyHere]}, error: invalid_definition, message: [deleteWithin, OnlyHere]}
    - {definition: {deleteWithin: null, softDelete: Gone}, error: invalid_definition, message: [softDelete, Gone]}
    - {definition: {softDelete: null, columns: [Id, OnlyHere]}, error: invalid_definition, message: [columns, OnlyHere]}

- name: tables-with-no-column-in-common-are-refused
  target: [A int]
  source: [B int]
  rows: [[1]]
  loads:
    - {source: [[1]], error: invalid_definition}

- name: a-column-may-not-take-the-name-of-one-of-ours
  target: [Id int NOT NULL, __rowState int]
  primaryKey: [Id]
  loads:
    - {source: [[1, 4]], error: invalid_definition, message: [__rowState]}

- name: the-delta-table-can-be-named
  target: [Id int NOT NULL]
  primaryKey: [Id]
  definition: {delta: stg.Changes}
  loads:
    - {source: [[1]], delta: [[1, 1]]}

- name: someone-elses-table-is-never-a-delta-table
  target: [Id int NOT NULL]
  primaryKey: [Id]
  setup: [CREATE TABLE dbo.Precious (Id int), INSERT INTO dbo.Precious VALUES (7)]
  definition: {history: false}
  loads:
    - {source: [[1]], definition: {delta: dbo.Precious}, error: invalid_definition, message: [__rowState]}
    - {definition: {delta: etl.RunLog}, error: invalid_definition}

- name: source-target-and-delta-are-three-tables-however-spelled
  engines: [sqlserver]
  target: [Id int NOT NULL]
  primaryKey: [Id]
  loads:
    - {definition: {source: T}, error: invalid_definition}

- name: two-definitions-never-share-a-delta-table
  target: [Id int NOT NULL]
  primaryKey: [Id]
  setup: [CREATE TABLE dbo.U (Id int NOT NULL PRIMARY KEY)]
  loads:
    - {source: [[1]], delta: [[1, 1]]}
    - {definition: {name: u, target: dbo.U, delta: etl.DBO_T_DELTA}, error: invalid_definition, message: [delta]}

- name: a-new-source-column-is-a-warning-a-failure-or-added
  target: [Id int NOT NULL, Qty int]
  source: [Id int, Qty int, Colour nvarchar(9) NOT NULL]
  primaryKey: [Id]
  rows: [[1, 1], [2, 2]]
  loads:
    - {source: [[1, 5, red], [2, 2, blue]], delta: [[2, 1, 5]], warnings: [Colour]}
    - {definition: {onNewColumn: fail}, error: invalid_definition, message: [Colour, onNewColumn]}
    - definition: {onNewColumn: add}
      deltaColumns: [Id, Colour]
      delta: [[2, 1, red], [2, 2, blue]]
      after: [[1, 5, red], [2, 2, blue]]
      queries: {"SELECT Id, Qty, Colour FROM etl.dbo_T_Delta WHERE __batchNo = 1": [[1, 5, null]]}

- name: a-failed-load-adds-no-column
  target: [Id int NOT NULL]
  source: [Id int, Colour nvarchar(9)]
  primaryKey: [Id]
  rows: [[1]]
  definition: {onNewColumn: add}
  loads:
    - {source: [], error: delete_guard}

- name: a-delta-only-load-adds-no-column
  target: [Id int NOT NULL]
  source: [Id int, Colour nvarchar(9)]
  primaryKey: [Id]
  rows: [[1]]
  definition: {updateTarget: false}
  loads:
    - {source: [[1, red], [2, blue]], delta: [[1, 2]], after: [[1]]}

- name: a-target-is-created-with-its-keys
  source: [Id int, Name nvarchar(50), "Price decimal(9,2)"]
  definition: {createTarget: true, keys: [Id]}
  deltaColumns: [Id, Name, Price]
  loads:
    - {source: [[1, Ada, 1.25], [1, Ida, 1.25]], error: duplicate_key}
    - {source: [[1, Ada, 1.25], [null, Bo, null]], delta: [[1, 1, Ada, 1.25]], counts: {rejected: 1}, after: [[1, Ada, 1.25]]}
    - {source: [[1, Ida, null]], delta: [[2, 1, Ida, null]]}

- name: a-target-is-created-without-keys
  source: [Id int, Name nvarchar(50)]
  definition: {createTarget: true}
  deltaColumns: [Id, Name]
  loads:
    - {source: [[1, Ada], [1, Ada]], delta: [[1, 1, Ada], [1, 1, Ada]], after: [[1, Ada], [1, Ada]]}

- name: a-target-is-created-in-a-new-schema
  source: [Id int]
  definition: {createTarget: true, keys: [Id], target: mart.T, delta: etl.Changes}
  deltaColumns: [Id]
  loads:
    - {source: [[1]], delta: [[1, 1]], queries: {"SELECT Id FROM [mart].T": [[1]]}}

- name: the-delta-table-follows-a-new-and-a-dropped-column
  target: [Id int NOT NULL, Name nvarchar(9) NOT NULL]
  primaryKey: [Id]
  loads:
    - {source: [[1, Ada]], delta: [[1, 1, Ada]]}
    - setup: [ALTER TABLE dbo.T ADD Qty int, ALTER TABLE stg.T ADD Qty int]
      deltaColumns: [Id, Name, Qty]
      source: [[1, Ada, 5]]
      delta: [[2, 1, Ada, 5]]
    - setup: [ALTER TABLE dbo.T DROP COLUMN Name, ALTER TABLE stg.T DROP COLUMN Name]
      source: [[1, 6]]
      delta: [[2, 1, null, 6]]
      queries: {"SELECT __batchNo, Name, Qty FROM etl.dbo_T_Delta": [[1, Ada, null], [2, Ada, 5], [3, null, 6]]}

- name: the-delta-table-widens-and-never-narrows
  target: [Id int NOT NULL, Name nvarchar(3), Qty smallint, "Price decimal(4,1)"]
  source: [Id int, Name nvarchar(50), Qty bigint, "Price decimal(12,2)"]
  primaryKey: [Id]
  definition: {beforeImage: true}
  deltaColumns: [Name, Qty]
  loads:
    - {source: [[1, Ada, 1, 1.5]], delta: [[1, Ada, 1]]}
    - setup:
        - DROP TABLE dbo.T
        - CREATE TABLE dbo.T (Id int NOT NULL PRIMARY KEY, Name nvarchar(50), Qty bigint, Price decimal(12,2))
        - INSERT INTO dbo.T VALUES (1, 'Adelheid', 4000000000, 54321.75)
      deltaColumns: [Name, Qty, Price, __old_Name, __old_Qty, __old_Price]
      source: [[1, Adelaide, 5000000000, 12345.25]]
      delta: [[2, Adelaide, 5000000000, 12345.25, Adelheid, 4000000000, 54321.75]]
    - setup:
        - DROP TABLE dbo.T
        - CREATE TABLE dbo.T (Id int NOT NULL PRIMARY KEY, Name nvarchar(3), Qty smallint, Price decimal(4,1))
      deltaColumns: [Name, Qty]
      source: [[1, Ida, 2, 2.5]]
      delta: [[1, Ida, 2]]
      queries: {"SELECT Name, Qty, Price FROM etl.dbo_T_Delta WHERE __batchNo = 2": [[Adelaide, 5000000000, 12345.25]]}

- name: more-decimals-do-not-cost-the-history-its-digits
  engines: [sqlserver, postgres]
  target: [Id int NOT NULL, "Price decimal(9,0)"]
  source: [Id int, "Price decimal(18,4)"]
  primaryKey: [Id]
  loads:
    - {source: [[1, 123456789]], delta: [[1, 1, 123456789]]}
    - setup: [DROP TABLE dbo.T, "CREATE TABLE dbo.T (Id int NOT NULL PRIMARY KEY, Price decimal(9,4))"]
      source: [[1, 1.2345]]
      delta: [[1, 1, 1.2345]]
      queries: {SELECT __batchNo FROM etl.dbo_T_Delta WHERE Price = 123456789: [[1]]}

- name: a-number-that-becomes-text-keeps-its-history
  target: [Id int NOT NULL, Code int]
  source: [Id int, Code nvarchar(9)]
  primaryKey: [Id]
  loads:
    - {source: [[1, "7"]], delta: [[1, 1, 7]]}
    - setup: [DROP TABLE dbo.T, "CREATE TABLE dbo.T (Id int NOT NULL PRIMARY KEY, Code nvarchar(9))"]
      source: [[1, "007"]]
      delta: [[1, 1, "007"]]
      after: [[1, "007"]]
      queries: {SELECT Code FROM etl.dbo_T_Delta: [["7"], ["007"]]}

- name: text-that-becomes-unicode-reaches-the-delta-table-whole
  engines: [sqlserver]
  target: [Id int NOT NULL, Name varchar(20)]
  source: [Id int, Name nvarchar(20)]
  primaryKey: [Id]
  loads:
    - {source: [[1, Adelaide]], delta: [[1, 1, Adelaide]]}
    - setup: [DROP TABLE dbo.T, "CREATE TABLE dbo.T (Id int NOT NULL PRIMARY KEY, Name nvarchar(5))"]
      source: [[1, 日本]]
      delta: [[1, 1, 日本]]
      queries: {SELECT Name FROM etl.dbo_T_Delta: [[Adelaide], [日本]]}

- name: the-counter-survives-a-dropped-delta-table
  target: [Id int NOT NULL]
  primaryKey: [Id]
  loads:
    - {source: [[1]], delta: [[1, 1]]}
    - {setup: [DROP TABLE etl.dbo_T_Delta], source: [[1], [2]], delta: [[1, 2]]}

- name: history-is-not-switched-off-over-batches
  target: [Id int NOT NULL]
  primaryKey: [Id]
  loads:
    - {source: [[1]], delta: [[1, 1]]}
    - {definition: {history: false}, source: [[1], [2]], error: invalid_definition, message: [history]}

- name: history-is-switched-off-once-the-batches-are-gone
  needs: true index names in sys.indexes
  target: [Id int NOT NULL]
  primaryKey: [Id]
  loads:
    - {source: [[1]], delta: [[1, 1]]}
    - setup: [DELETE FROM etl.dbo_T_Delta]
      definition: {history: false}
      source: [[1], [2]]
      delta: [[1, 2]]
      queries: {SELECT * FROM etl.dbo_T_Delta: [[2, 1]]}

- name: history-can-be-switched-on
  target: [Id int NOT NULL]
  primaryKey: [Id]
  definition: {history: false}
  loads:
    - {source: [[1]], delta: [[1, 1]]}
    - {source: [[1]], delta: []}
    - {source: [[1], [2]], delta: [[1, 2]]}
    - definition: {history: true}
      source: [[1], [2], [3]]
      delta: [[1, 3]]
      queries: {SELECT Id FROM etl.dbo_T_Delta WHERE __batchNo IS NULL OR __batchDate IS NULL: []}

- name: a-failed-load-without-history-keeps-the-last-batch
  target: [Id int NOT NULL, Qty int CHECK (Qty >= 0)]
  source: [Id int, Qty int]
  primaryKey: [Id]
  definition: {history: false}
  loads:
    - {source: [[1, 1]], delta: [[1, 1, 1]]}
    - {source: [[1, -1]], error: constraint}
