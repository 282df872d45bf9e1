# deletes, deleteWithin, softDelete and expectRows. The guard's percentages need more rows, and are tested in Go.

- name: an-upsert-of-nothing-is-an-empty-batch
  target: [Id int NOT NULL]
  primaryKey: [Id]
  rows: [[1]]
  definition: {deletes: false}
  loads:
    - {source: [], delta: [], after: [[1]]}

- name: nothing-into-nothing-is-an-empty-batch
  target: [Id int NOT NULL]
  primaryKey: [Id]
  loads:
    - {source: [], delta: []}

- name: a-hundred-percent-lets-an-empty-source-through
  target: [Id int NOT NULL]
  primaryKey: [Id]
  rows: [[1]]
  definition: {maxDeletePercent: 99}
  loads:
    - {source: [], error: delete_guard, message: [force]}
    - {definition: {maxDeletePercent: 100}, delta: [[4, 1]], after: []}

- name: an-empty-source-does-not-empty-a-keyless-target
  target: [Id int]
  rows: [[1]]
  loads:
    - {source: [], error: delete_guard}

- name: an-empty-source-does-not-announce-deletes-either
  target: [Id int NOT NULL]
  primaryKey: [Id]
  rows: [[1]]
  definition: {updateTarget: false}
  loads:
    - {source: [], error: delete_guard}

- name: expect-rows-counts-every-source-row
  target: [Id int NOT NULL]
  primaryKey: [Id]
  rows: [[1], [2]]
  loads:
    - {source: [[1], [1], [null]], request: {expectRows: 4}, error: source_incomplete, message: ["3", "4"]}
    - {request: {expectRows: 2}, error: source_incomplete}
    - {request: {expectRows: 0}, error: source_incomplete}
    - {request: {expectRows: 1, force: true}, error: source_incomplete}
    - {request: {expectRows: 3}, delta: [[4, 2]], counts: {duplicates: 1, rejected: 1}}

- name: a-source-that-was-never-filled-is-incomplete
  target: [Id int NOT NULL]
  primaryKey: [Id]
  rows: [[1]]
  loads:
    - {source: [], request: {expectRows: 1}, error: source_incomplete}

- name: an-empty-source-opens-no-scope
  target: [Company int NOT NULL, Id int NOT NULL]
  primaryKey: [Company, Id]
  rows: [[1, 1]]
  definition: {deleteWithin: [Company]}
  loads:
    - {source: [], delta: [], after: [[1, 1]]}

- name: a-scope-is-a-combination-and-null-matches-null
  target: [Id int NOT NULL, Company int, Period int]
  primaryKey: [Id]
  rows: [[1, 1, 1], [2, 1, 2], [3, 2, 1], [4, 2, 2], [5, 1, null], [6, 2, null]]
  definition: {deleteWithin: [Company, Period]}
  loads:
    - source: [[7, 1, 1], [8, 2, 2], [9, 1, null]]
      delta: [[4, 1, 1, 1], [4, 4, 2, 2], [4, 5, 1, null], [1, 7, 1, 1], [1, 8, 2, 2], [1, 9, 1, null]]

- name: a-row-may-move-into-the-scope
  target: [Id int NOT NULL, Company int]
  primaryKey: [Id]
  rows: [[1, 1], [2, 1]]
  definition: {deleteWithin: [Company]}
  loads:
    - {source: [[1, 2]], delta: [[2, 1, 2]], after: [[1, 2], [2, 1]]}

- name: a-rejected-row-opens-no-scope
  target: [Company int NOT NULL, Id int NOT NULL, Qty int NOT NULL]
  primaryKey: [Company, Id]
  rows: [[1, 1, 1], [2, 1, 1], [2, 2, 1]]
  definition: {deleteWithin: [Company]}
  loads:
    - {source: [[1, 1, 1], [2, 1, null], [2, null, 1]], delta: [], counts: {rejected: 2}}

- name: a-stale-duplicate-opens-no-scope
  target: [Id int NOT NULL, Company int, Version int]
  primaryKey: [Id]
  rows: [[1, 2, 2], [2, 1, 1]]
  definition: {deleteWithin: [Company], newestBy: Version}
  loads:
    - {source: [[1, 1, 1], [1, 2, 2]], delta: []}

- name: a-keyless-table-is-replaced-within-the-scope
  target: [Period int, Amount int]
  rows: [[1, 5], [1, 5], [2, 5], [2, 6]]
  definition: {deleteWithin: [Period]}
  loads:
    - {source: [[2, 5], [2, 7]], delta: [[4, 2, 6], [1, 2, 7]], after: [[1, 5], [1, 5], [2, 5], [2, 7]]}

- name: replacing-rows-outside-the-scope-needs-force
  target: [Voucher int, Company int]
  rows: [[1, 1], [1, 2]]
  definition: {keys: [Voucher], deleteWithin: [Company]}
  loads:
    - {source: [[1, 1]], error: delete_guard}
    - {request: {force: true}, delta: [[4, 1, 1], [4, 1, 2], [1, 1, 1]], after: [[1, 1]]}

- name: a-flag-is-set-once-and-cleared-when-the-row-returns
  target: [Id int NOT NULL, Name nvarchar(9), Gone bit NOT NULL DEFAULT '0']
  source: [Id int, Name nvarchar(9)]
  primaryKey: [Id]
  rows: [[1, Ada, 0], [2, Bo, 0], [3, Cy, 0]]
  definition: {softDelete: Gone}
  loads:
    - {source: [[1, Ada]], delta: [[4, 2, Bo], [4, 3, Cy]], after: [[1, Ada, 0], [2, Bo, 1], [3, Cy, 1]]}
    - {source: [[1, Ada]], delta: []}
    - source: [[1, Ada], [2, Bo], [3, Cyd], [4, Di]]
      delta: [[1, 2, Bo], [1, 3, Cyd], [1, 4, Di]]
      counts: {unchanged: 1}
      after: [[1, Ada, 0], [2, Bo, 0], [3, Cyd, 0], [4, Di, 0]]

- name: a-flag-without-a-default-is-cleared-on-insert
  target: [Id int NOT NULL, Gone int NOT NULL]
  source: [Id int]
  primaryKey: [Id]
  rows: [[1, 0]]
  definition: {softDelete: Gone}
  loads:
    - {source: [[2]], delta: [[4, 1], [1, 2]], after: [[1, 1], [2, 0]]}

- name: a-null-flag-is-a-live-row
  target: [Id int NOT NULL, Gone bit]
  source: [Id int]
  primaryKey: [Id]
  rows: [[1, null], [2, null]]
  definition: {softDelete: Gone}
  loads:
    - {source: [[1]], delta: [[4, 2]], after: [[1, null], [2, 1]]}

- name: a-timestamp-is-set-and-an-earlier-one-kept
  target: [Id int NOT NULL, GoneAt datetime2]
  source: [Id int]
  primaryKey: [Id]
  rows: [[1, null], [2, null], [3, "2020-01-01 08:00:00"], [4, "2020-01-01 08:00:00"]]
  definition: {softDelete: GoneAt}
  loads:
    - source: [[1], [4]]
      delta: [[4, 2], [1, 4]]
      queries:
        SELECT Id FROM dbo.T WHERE GoneAt IS NULL: [[1], [4]]
        SELECT Id FROM dbo.T WHERE GoneAt > '2021-01-01': [[2]]

- name: the-sources-own-flag-is-not-mapped
  target: [Id int NOT NULL, Gone bit]
  primaryKey: [Id]
  rows: [[1, 0]]
  definition: {softDelete: Gone}
  deltaColumns: [Id]
  loads:
    - {source: [[1, 1]], delta: [], after: [[1, 0]]}

- name: a-row-returns-even-if-it-is-not-newer
  target: [Id int NOT NULL, Version int, Gone bit]
  source: [Id int, Version int]
  primaryKey: [Id]
  rows: [[1, 5, 1]]
  definition: {softDelete: Gone, newestBy: Version, onlyNewer: true}
  loads:
    - {source: [[1, 5]], delta: [[1, 1, 5]], after: [[1, 5, 0]]}

- name: soft-deletes-are-guarded-while-rows-are-live
  target: [Id int NOT NULL, Gone bit]
  source: [Id int]
  primaryKey: [Id]
  rows: [[1, 0]]
  definition: {softDelete: Gone}
  loads:
    - {source: [], error: delete_guard}
    - {request: {force: true}, delta: [[4, 1]], after: [[1, 1]]}
    - {delta: []}

- name: soft-deletes-never-replace-a-group
  target: [Id int NOT NULL, Gone bit]
  source: [Id int]
  rows: [[1, 0], [1, 0]]
  definition: {keys: [Id], softDelete: Gone}
  loads:
    - {source: [[1]], error: duplicate_key}
    - {definition: {keys: null}, error: invalid_definition, message: [keys]}

- name: soft-deletes-stay-within-the-scope
  target: [Id int NOT NULL, Company int, Gone bit]
  source: [Id int, Company int]
  primaryKey: [Id]
  rows: [[1, 1, 0], [2, 1, 0], [3, 2, 0]]
  definition: {softDelete: Gone, deleteWithin: [Company]}
  loads:
    - {source: [[1, 1]], delta: [[4, 2, 1]], after: [[1, 1, 0], [2, 1, 1], [3, 2, 0]]}
