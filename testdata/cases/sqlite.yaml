# How SQLite identifies a row, and the names that could be taken for the worker's own.

- name: a-table-without-rowid
  engines: [sqlite]
  before: ["CREATE TABLE dbo.T (A int NOT NULL, B int NOT NULL, Qty int, PRIMARY KEY (A, B)) WITHOUT ROWID"]
  source: [A int, B int, Qty int]
  deltaColumns: [A, B, Qty]
  loads:
    - {source: [[1, 1, 1], [1, 2, 1]], delta: [[1, 1, 1, 1], [1, 1, 2, 1]]}
    - {source: [[1, 1, 2]], delta: [[2, 1, 1, 2], [4, 1, 2, 1]], after: [[1, 1, 2]]}

- name: a-column-named-rowid-is-only-a-column
  engines: [sqlite]
  target: [rowid int, Qty int]
  rows: [[1, 1], [1, 2], [2, 1]]
  loads:
    - {source: [[1, 1], [2, 1]], delta: [[4, 1, 2]], after: [[1, 1], [2, 1]]}

- name: columns-that-hide-the-row-id
  engines: [sqlite]
  target: [Id int NOT NULL, _ROWID_ int, rowid int]
  primaryKey: [Id]
  rows: [[1, 7, 7], [2, 7, 7], [3, null, null]]
  loads:
    - {source: [[1, 7, 7]], delta: [[4, 2, 7, 7], [4, 3, null, null]], after: [[1, 7, 7]]}
    - setup: [DROP TABLE dbo.T, "CREATE TABLE dbo.T (Id int PRIMARY KEY, _ROWID_ int, rowid int, oid int)", "INSERT INTO dbo.T VALUES (1, 7, 7, 7)"]
      error: invalid_definition
      message: [oid, rename]
    - {definition: {deletes: false}, delta: []}

- name: a-primary-key-stricter-than-its-column
  engines: [sqlite]
  before:
    - CREATE TABLE dbo.T (Code text COLLATE NOCASE, Id int NOT NULL UNIQUE, PRIMARY KEY (Code COLLATE BINARY)) WITHOUT ROWID
    - INSERT INTO dbo.T VALUES ('a', 1), ('A', 2)
  source: [Code text, Id int]
  definition: {keys: [Id]}
  deltaColumns: [Code, Id]
  loads:
    - {source: [[a, 1]], delta: [[4, A, 2]], after: [[a, 1]]}

- name: restricted-rows-are-deleted-in-the-order-of-their-ids
  engines: [sqlite]
  target: [Id text NOT NULL PRIMARY KEY, Parent text REFERENCES dbo.T (Id) ON DELETE RESTRICT]
  source: [Id text, Parent text]
  setup: ["INSERT INTO dbo.T VALUES ('z', 'y'), ('y', 'x'), ('x', NULL), ('k', NULL)"]
  loads:
    - {source: [[k, null]], delta: [[4, x, null], [4, y, x], [4, z, y]], after: [[k, null]]}

- name: a-target-called-new
  engines: [sqlite]
  before: ["CREATE TABLE new (Id int NOT NULL PRIMARY KEY) WITHOUT ROWID", "INSERT INTO new VALUES (1), (2)"]
  source: [Id int]
  definition: {target: new, delta: etl.Changes}
  deltaColumns: [Id]
  loads:
    - {source: [[1]], delta: [[4, 2]], queries: {SELECT Id FROM new: [[1]]}}

- name: tables-called-like-work-tables
  engines: [sqlite]
  before:
    - CREATE TABLE dw_source AS SELECT 1 AS Id UNION ALL SELECT 3
    - CREATE TABLE dw_lost AS SELECT 1 AS Id UNION ALL SELECT 2
    - CREATE TABLE trial AS SELECT 3 AS Id
    - CREATE TABLE __DW_source (Id)
  source: [Id int]
  definition: {source: dw_source, target: dw_lost, delta: dw_diff, keys: [Id]}
  deltaColumns: [Id]
  loads:
    - {delta: [[1, 3], [4, 2]], queries: {SELECT Id FROM dw_lost: [[1], [3]]}}
    - {definition: {source: __DW_source}, error: invalid_definition, message: [temporary tables, rename]}
    - {definition: {source: trial}, delta: [[4, 1]], queries: {SELECT Id FROM dw_lost: [[3]]}}
