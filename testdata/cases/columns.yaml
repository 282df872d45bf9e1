# Which columns are compared and written, and as what.

- name: compare-lists-what-counts-as-a-change
  target: [Id int NOT NULL, Amount int, Note nvarchar(20)]
  primaryKey: [Id]
  rows: [[1, 10, old], [2, 20, old]]
  definition: {compare: [amount]}
  loads:
    - {source: [[1, 10, new], [2, 21, new]], delta: [[2, 2, 21, new]], after: [[1, 10, old], [2, 21, new]]}

- name: ignored-columns-are-carried-along
  target: [Id int NOT NULL, Amount int, Note nvarchar(20)]
  primaryKey: [Id]
  rows: [[1, 10, old], [2, 20, old]]
  definition: {ignore: [Note]}
  loads:
    - {source: [[1, 10, new], [2, 21, new], [3, 30, new]], delta: [[2, 2, 21, new], [1, 3, 30, new]]}

- name: ignoring-every-other-column-leaves-inserts-and-deletes
  target: [Id int NOT NULL, Note nvarchar(20)]
  primaryKey: [Id]
  rows: [[1, old], [2, old]]
  definition: {ignore: [Note]}
  loads:
    - {source: [[1, new], [3, new]], delta: [[4, 2, old], [1, 3, new]], after: [[1, old], [3, new]]}

- name: ignored-columns-do-not-replace-a-group
  target: [Id int NOT NULL, Amount int, Note nvarchar(20)]
  rows: [[1, 10, old], [1, 20, old]]
  definition: {keys: [Id], ignore: [Note]}
  loads:
    - {source: [[1, 20, new], [1, 10, new]], delta: [], counts: {unchanged: 2}}

- name: columns-that-are-not-listed-are-left-alone
  target: [Id int NOT NULL, Amount int, Note nvarchar(20)]
  primaryKey: [Id]
  rows: [[1, 10, old]]
  definition: {columns: [Id, Amount], keys: [Id]}
  deltaColumns: [Id, Amount]
  loads:
    - {source: [[1, 11, new], [2, 20, new]], delta: [[2, 1, 11], [1, 2, 20]], after: [[1, 11, old], [2, 20, null]]}

- name: a-null-is-not-replaced-by-the-default
  target: [Id int NOT NULL, Qty int DEFAULT 7]
  source: [Id int, Qty int]
  primaryKey: [Id]
  loads:
    - {source: [[1, null]], delta: [[1, 1, null]], after: [[1, null]]}

- name: a-columns-own-type-decides
  engines: [sqlserver, postgres]
  target: [Id int NOT NULL, "Price decimal(18,4)"]
  primaryKey: [Id]
  rows: [[1, 1.0000], [2, 1.0000], [3, 1.0020]]
  definition: {columns: [{name: Id, key: true}, {name: Price, type: "decimal(9,2)"}]}
  loads:
    - source: [[1, 1.0040], [2, 1.0060], [3, 1.0020]]
      delta: [[2, 2, 1.01]]
      after: [[1, 1.0000], [2, 1.0100], [3, 1.0020]]

- name: a-wider-own-type-does-not-cut-the-value-short
  engines: [sqlserver, postgres]
  target: [Id int NOT NULL, Code nvarchar(3)]
  source: [Id int, Code nvarchar(50)]
  primaryKey: [Id]
  definition: {columns: [{name: Id, key: true}, {name: Code, type: varchar(50)}]}
  loads:
    - {source: [[1, abc], [2, abcd]], delta: [[1, 1, abc]], counts: {rejected: 1}}

- name: a-columns-own-collation-decides-on-sqlite
  engines: [sqlite]
  target: [Id int NOT NULL, Name text]
  primaryKey: [Id]
  rows: [[1, ada], [2, Bo]]
  definition: {columns: [{name: Id, key: true}, {name: Name, collation: NOCASE}]}
  loads:
    - source: [[1, ADA], [2, Bea]]
      delta: [[2, 2, Bea]]
      queries: {"SELECT Id FROM etl.dbo_T_Delta WHERE Name = 'BEA'": [[2]]}

- name: a-columns-own-collation-decides-on-postgres
  engines: [postgres]
  before: ["CREATE COLLATION IF NOT EXISTS public.any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"]
  target: [Id int NOT NULL, Name text]
  primaryKey: [Id]
  rows: [[1, ada], [2, Bo]]
  definition: {columns: [{name: Id, key: true}, {name: Name, collation: any_case}]}
  loads:
    - source: [[1, ADA], [2, Bea]]
      delta: [[2, 2, Bea]]
      queries: {"SELECT Id FROM etl.dbo_T_Delta WHERE Name = 'BEA'": [[2]]}

- name: the-delta-table-has-a-columns-own-collation
  engines: [sqlserver]
  target: [Id int NOT NULL, Name nvarchar(50)]
  primaryKey: [Id]
  definition: {columns: [{name: Id, key: true}, {name: Name, collation: Latin1_General_CI_AI}]}
  loads:
    - source: [[1, René]]
      delta: [[1, 1, René]]
      queries: {"SELECT Id FROM etl.dbo_T_Delta WHERE Name = N'rene'": [[1]]}

- name: deletes-free-a-value-for-updates-and-updates-for-inserts
  target: [Id int NOT NULL, Seat int NOT NULL UNIQUE]
  source: [Id int, Seat int]
  primaryKey: [Id]
  rows: [[2, 20], [3, 30]]
  loads:
    - {source: [[1, 20], [2, 30]], delta: [[4, 3, 30], [2, 2, 30], [1, 1, 20]], after: [[1, 20], [2, 30]]}

- name: a-broken-unique-index-is-a-constraint
  target: [Id int NOT NULL, Seat int NOT NULL UNIQUE]
  source: [Id int, Seat int]
  primaryKey: [Id]
  rows: [[1, 10]]
  loads:
    - {source: [[1, 10], [2, 10]], error: constraint}

- name: unchanged-rows-are-not-written
  engines: [sqlserver]
  target: [Id int NOT NULL, Qty int]
  primaryKey: [Id]
  rows: [[1, 1], [2, 2], [3, 3]]
  setup:
    - CREATE TABLE dbo.Audit (Id int)
    - CREATE TRIGGER dbo.Watch ON dbo.T AFTER INSERT, UPDATE, DELETE AS INSERT dbo.Audit SELECT Id FROM inserted UNION SELECT Id FROM deleted
  loads:
    - source: [[1, 1], [2, 5], [4, 4]]
      delta: [[2, 2, 5], [4, 3, 3], [1, 4, 4]]
      queries: {SELECT Id FROM dbo.Audit: [[2], [3], [4]]}

- name: unchanged-rows-are-not-written-on-sqlite
  engines: [sqlite]
  target: [Id int NOT NULL, Qty int]
  primaryKey: [Id]
  rows: [[1, 1], [2, 2]]
  setup:
    - CREATE TABLE dbo.Audit (Id int)
    - CREATE TRIGGER Watch AFTER UPDATE ON dbo.T BEGIN INSERT INTO dbo.Audit VALUES (new.Id), (new.Id); END
  loads:
    - {source: [[1, 1], [2, 5]], delta: [[2, 2, 5]], queries: {SELECT Id FROM dbo.Audit: [[2], [2]]}}

- name: unchanged-rows-are-not-written-on-postgres
  engines: [postgres]
  target: [Id int NOT NULL, Qty int]
  primaryKey: [Id]
  rows: [[1, 1], [2, 2]]
  setup: ["CREATE TABLE dbo.Audit AS SELECT Id, xmin::text AS Version FROM dbo.T"]
  loads:
    - source: [[1, 1], [2, 5]]
      delta: [[2, 2, 5]]
      queries: {"SELECT Id FROM dbo.T JOIN dbo.Audit USING (Id) WHERE t.xmin::text <> Version": [[2]]}

- name: an-identity-that-is-no-key-is-inserted-but-never-compared-or-updated
  engines: [sqlserver, postgres]
  target: [Id int IDENTITY NOT NULL, Code int NOT NULL UNIQUE, Qty int]
  source: [Id int, Code int, Qty int]
  definition: {keys: [Code]}
  deltaColumns: [Code, Qty]
  loads:
    - {source: [[500, 1, 1]], delta: [[1, 1, 1]], after: [[500, 1, 1]]}
    - {source: [[600, 1, 1]], delta: []}
    - {source: [[600, 1, 2]], delta: [[2, 1, 2]], after: [[500, 1, 2]]}

- name: an-identity-that-the-source-lacks-is-generated
  engines: [sqlserver, postgres]
  target: [Id int IDENTITY NOT NULL, Code int NOT NULL UNIQUE]
  source: [Code int]
  primaryKey: [Id]
  definition: {keys: [Code]}
  loads:
    - {source: [[7]], delta: [[1, 7]], after: [[1, 7]]}

- name: the-next-identity-follows-the-loaded-ones
  engines: [sqlserver, postgres]
  target: [Id int IDENTITY NOT NULL, Qty int]
  source: [Id int, Qty int]
  primaryKey: [Id]
  loads:
    - {source: [[1, 1], [2, 2]], delta: [[1, 1, 1], [1, 2, 2]]}
    - {setup: [INSERT INTO dbo.T (Qty) VALUES (9)], delta: [[4, 3, 9]]}

- name: an-identity-in-the-source-does-not-reach-the-work-tables
  engines: [sqlserver, postgres]
  target: [Id int NOT NULL, Qty int]
  source: [Id int IDENTITY, Qty int]
  primaryKey: [Id]
  rows: [[9, 9]]
  loads:
    - {setup: ["INSERT INTO stg.T (Qty) VALUES (5)"], delta: [[1, 1, 5], [4, 9, 9]]}

- name: a-generated-column-is-never-written
  engines: [sqlite, postgres]
  target: [Id int NOT NULL, Qty int, Twice int GENERATED ALWAYS AS (Qty * 2) STORED]
  source: [Id int, Qty int, Twice int]
  primaryKey: [Id]
  deltaColumns: [Id, Qty]
  loads:
    - {source: [[1, 1, 99]], delta: [[1, 1, 1]], warnings: []}
    - {source: [[1, 2, 99]], delta: [[2, 1, 2]], after: [[1, 2, 4]]}

- name: a-computed-column-is-never-written
  engines: [sqlserver]
  target: [Id int NOT NULL, Qty int, Twice AS Qty * 2]
  source: [Id int, Qty int, Twice int]
  primaryKey: [Id]
  deltaColumns: [Id, Qty]
  loads:
    - {source: [[1, 1, 99]], delta: [[1, 1, 1]], warnings: []}
    - {source: [[1, 2, 99]], delta: [[2, 1, 2]], after: [[1, 2, 4]]}

- name: a-view-is-a-source
  target: [Id int NOT NULL, Total int]
  source: [Id int, Qty int]
  primaryKey: [Id]
  rows: [[1, 3], [3, 1]]
  setup: ["CREATE VIEW stg.Totals AS SELECT Id, SUM(Qty) AS Total FROM stg.T GROUP BY Id"]
  definition: {source: stg.Totals}
  deltaColumns: [Id, Total]
  loads:
    - {source: [[1, 1], [1, 2], [2, 5]], delta: [[1, 2, 5], [4, 3, 1]], counts: {source: 2, unchanged: 1}}

- name: a-view-over-the-target-is-read-before-the-apply
  target: [Id int NOT NULL, Qty int]
  primaryKey: [Id]
  rows: [[1, 1], [2, 2]]
  setup: ["CREATE VIEW stg.Shifted AS SELECT Id + 1 AS Id, Qty FROM dbo.T"]
  definition: {source: stg.Shifted}
  loads:
    - {delta: [[4, 1, 1], [2, 2, 1], [1, 3, 2]], after: [[2, 1], [3, 2]]}
    - {definition: {source: stg.T}, source: [[2, 1], [3, 2]], delta: []}

- name: table-names-match-in-any-case-and-quoting
  target: [Id int NOT NULL]
  primaryKey: [Id]
  definition: {source: "[STG].[t]", target: '"DBO"."T"'}
  loads:
    - {source: [[1]], delta: [[1, 1]]}
    - {definition: {source: stg.T, target: dbo.t}, source: [[2]], delta: [[4, 1], [1, 2]]}

- name: an-exact-name-wins-over-one-in-another-case
  engines: [postgres]
  target: [Id int NOT NULL, "[Qty] int", "[qty] int"]
  source: [Id int, "[qty] int", "[Qty] int"]
  primaryKey: [Id]
  loads:
    - {source: [[1, 5, 6]], delta: [[1, 1, 6, 5]], after: [[1, 6, 5]]}

- name: before-images-are-filled-for-updates-only
  target: [Id int NOT NULL, Name nvarchar(50), Note nvarchar(9)]
  primaryKey: [Id]
  rows: [[1, Ada, old], [2, null, old], [3, Cy, old]]
  definition: {beforeImage: true, ignore: [Note]}
  deltaColumns: [Id, Name, __old_Id, __old_Name, __old_Note]
  loads:
    - source: [[1, Ida, new], [2, Bo, new], [4, Di, new]]
      delta: [[2, 1, Ida, 1, Ada, old], [2, 2, Bo, 2, null, old], [4, 3, Cy, null, null, null], [1, 4, Di, null, null, null]]

- name: before-images-can-be-switched-on-and-off
  target: [Id int NOT NULL, Qty int]
  primaryKey: [Id]
  loads:
    - {source: [[1, 1]], delta: [[1, 1, 1]]}
    - {definition: {beforeImage: true}, deltaColumns: [Qty, __old_Qty], source: [[1, 2]], delta: [[2, 2, 1]]}
    - {definition: {beforeImage: false}, source: [[1, 3]], delta: [[2, 3, null]]}

- name: before-images-stay-empty-when-groups-are-replaced
  target: [Id int, Qty int]
  rows: [[1, 1]]
  definition: {beforeImage: true}
  deltaColumns: [Qty, __old_Qty]
  loads:
    - {source: [[1, 2]], delta: [[4, 1, null], [1, 2, null]]}

- name: an-alias-type
  engines: [sqlserver]
  before: [CREATE TYPE dbo.Code FROM nvarchar(3) NOT NULL]
  target: [Id dbo.Code, Name sysname NULL]
  source: [Id nvarchar(9), Name nvarchar(200)]
  primaryKey: [Id]
  rows: [[abc, Ada]]
  loads:
    - {source: [[abc, ada], [null, Bo], [de, null]], delta: [[2, abc, ada], [1, de, null]], counts: {rejected: 1}}
    - {source: [[abc, ada], [abcd, Cy]], delta: [], counts: {rejected: 1}}

- name: a-domain-and-an-enum
  engines: [postgres]
  before: ["CREATE DOMAIN dbo.Code AS varchar(3) NOT NULL", "CREATE TYPE dbo.Mood AS ENUM ('sad', 'glad')"]
  target: [Id int NOT NULL, Code dbo.Code, Mood dbo.Mood]
  source: [Id int, Code text, Mood text]
  primaryKey: [Id]
  rows: [[1, abc, sad], [9, old, sad]]
  definition: {beforeImage: true}
  loads:
    - source: [[1, abc, glad], [2, abcd, sad], [3, null, sad], [4, de, cross], [5, de, null]]
      delta: [[2, 1, abc, glad], [1, 5, de, null], [4, 9, old, sad]]
      counts: {rejected: 3}

- name: a-delete-does-not-cascade-to-a-row-that-stays
  engines: [postgres, sqlite]
  target: [Id int NOT NULL PRIMARY KEY, Parent int REFERENCES dbo.T (Id) ON DELETE CASCADE]
  source: [Id int, Parent int]
  rows: [[1, null], [2, 1], [3, 2], [4, null]]
  loads:
    - {source: [[2, 1], [3, 2], [4, null]], error: constraint, message: [cascade]}
    - {source: [[4, null]], delta: [[4, 1, null], [4, 2, 1], [4, 3, 2]], after: [[4, null]]}

- name: rows-that-refer-to-each-other-are-deleted-together
  target: [Id int NOT NULL PRIMARY KEY, Parent int REFERENCES dbo.T (Id)]
  source: [Id int, Parent int]
  rows: [[1, null], [2, 3], [3, 4], [4, 2]]
  loads:
    - {source: [[1, null]], delta: [[4, 2, 3], [4, 3, 4], [4, 4, 2]], after: [[1, null]]}

- name: an-insert-that-a-trigger-drops-warns
  engines: [sqlite]
  target: [Id int NOT NULL]
  primaryKey: [Id]
  setup:
    - CREATE TRIGGER Swallow BEFORE INSERT ON dbo.T WHEN NEW.Id = 2 BEGIN SELECT RAISE(IGNORE); END
  loads:
    - {source: [[1], [2]], delta: [[1, 1], [1, 2]], after: [[1]], warnings: [1 inserted keys]}
    - {source: [[1]], delta: []}
