package sqlserver

import (
	"context"
	"database/sql"
	"slices"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

var _ engine.Warden = (*server)(nil)

// rightsFor adds ALTER where SET IDENTITY_INSERT asks for it. Temporary tables
// and sp_getapplock are open to every user.
func rightsFor(need engine.Need) []engine.Right {
	if need.Numbered {
		return append(slices.Clone(need.Rights), "ALTER")
	}
	return need.Rights
}

func (*server) Grants(_ context.Context, login string, needs []engine.Need) ([]engine.SQL, error) {
	grants := make([]engine.SQL, len(needs))
	for i, need := range needs {
		grants[i] = engine.Grant(dialect{}, rightsFor(need), dialect{}.Table(need.Table), login)
	}
	return grants, nil
}

func (s *server) Lacking(ctx context.Context, needs []engine.Need) ([]engine.SQL, error) {
	var user string
	if err := s.Session().Query("SELECT USER_NAME()").Scan(ctx, &user); err != nil {
		return nil, err
	}
	var grants []engine.SQL
	for _, need := range needs {
		table := dialect{}.Table(need.Table)
		var lacking []engine.Right
		for _, right := range rightsFor(need) {
			var held sql.NullInt64 // NULL for a table that the user cannot see
			if err := s.Session().Query("SELECT HAS_PERMS_BY_NAME(@p1, 'OBJECT', @p2)", string(table), string(right)).Scan(ctx, &held); err != nil {
				return nil, err
			}
			if held.Int64 != 1 {
				lacking = append(lacking, right)
			}
		}
		grants = append(grants, engine.Grant(dialect{}, lacking, table, user))
	}
	return grants, nil
}

func (s *server) MayCreate(ctx context.Context, schema string) (may bool, err error) {
	err = s.Session().Query(`
		SELECT CASE
		  WHEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE') = 0 THEN 0
		  WHEN SCHEMA_ID(@p1) IS NULL AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE SCHEMA') = 0 THEN 0
		  WHEN SCHEMA_ID(@p1) IS NOT NULL AND HAS_PERMS_BY_NAME(QUOTENAME(@p1), 'SCHEMA', 'ALTER') = 0 THEN 0
		  ELSE 1 END`, schema).Scan(ctx, &may)
	return may, err
}
