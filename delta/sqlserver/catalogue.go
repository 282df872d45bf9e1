package sqlserver

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/record"
)

func (s *server) Identify(ctx context.Context) (id engine.Identity, err error) {
	var version string
	err = s.Session().Query("SELECT DB_NAME(), COALESCE(SCHEMA_NAME(), N'dbo'), @@VERSION").Scan(ctx, &id.Database, &id.Schema, &version)
	s.babelfish.Store(strings.Contains(version, "Babelfish"))
	return id, err
}

func (s *server) Databases(ctx context.Context) ([]string, error) {
	// HAS_DBACCESS would hide every other database on Azure SQL.
	return s.Session().Query(`
		SELECT name FROM sys.databases
		WHERE state = 0 AND name NOT IN (N'master', N'tempdb', N'model', N'msdb')
		ORDER BY name`).Strings(ctx)
}

func (s *server) Tables(ctx context.Context) ([]engine.Name, error) {
	return s.Session().Query("SELECT TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES ORDER BY TABLE_SCHEMA, TABLE_NAME").Names(ctx)
}

func (s *server) Describe(ctx context.Context, session engine.Session, name engine.Name) (*engine.Table, error) {
	t, err := find(ctx, session, name)
	if err != nil || t.Missing {
		return t, err
	}
	c := catalogue{session: session, babelfish: s.babelfish.Load(), table: t, object: string(dialect{}.Table(t.Name)), columnByID: map[int]string{}}
	if err := c.readColumns(ctx); err != nil {
		return nil, err
	}
	if t.View {
		return t, c.readView(ctx)
	}
	if err := c.readIndexes(ctx); err != nil {
		return nil, err
	}
	return t, c.readReferrers(ctx)
}

func find(ctx context.Context, s engine.Session, name engine.Name) (*engine.Table, error) {
	var found []*engine.Table
	// The first seeks, and so is not blocked by DDL that another load has yet to
	// commit. The second is for databases with a case-sensitive collation.
	for _, condition := range []engine.SQL{
		"TABLE_SCHEMA = @p1 AND TABLE_NAME = @p2",
		"'a' <> 'A' AND LOWER(TABLE_SCHEMA) = LOWER(@p1) AND LOWER(TABLE_NAME) = LOWER(@p2)",
	} {
		query := "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM INFORMATION_SCHEMA.TABLES WHERE " + condition
		err := s.Query(query, name.Schema, name.Table).Each(ctx, func(rows *sql.Rows) error {
			t, kind := &engine.Table{}, ""
			err := rows.Scan(&t.Name.Schema, &t.Name.Table, &kind)
			t.View, found = kind == "VIEW", append(found, t)
			return err
		})
		if err != nil {
			return nil, err
		}
		if i := engine.Pick(found, func(t *engine.Table) string { return t.Name.String() }, name.String()); i >= 0 {
			return found[i], nil
		}
	}
	schemas, err := s.Query("SELECT name FROM sys.schemas WHERE name = @p1 OR 'a' <> 'A' AND LOWER(name) = LOWER(@p1)", name.Schema).Strings(ctx)
	return engine.MissingTable(name, schemas), err
}

// catalogue reads the parts of one table.
type catalogue struct {
	session   engine.Session
	babelfish bool
	table     *engine.Table
	// object is the table's quoted name, for OBJECT_ID.
	object           string
	columnByID       map[int]string
	defaultCollation string
}

// The join is for Babelfish, whose sys.columns has names in lower case and cuts long ones.
const columnsQuery = `
	SELECT c.column_id, i.COLUMN_NAME,
	  CASE WHEN c.system_type_id = 240 OR c.user_type_id < 256 THEN TYPE_NAME(c.user_type_id) ELSE TYPE_NAME(c.system_type_id) END,
	  c.max_length, c.precision, c.scale,
	  COALESCE(c.collation_name, N''), CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128)),
	  COALESCE(CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int), 0),
	  i.IS_NULLABLE, c.is_identity, c.is_ansi_padded,
	  CASE WHEN c.default_object_id <> 0 THEN 1 ELSE 0 END,
	  CASE WHEN c.is_computed = 1 OR c.generated_always_type <> 0 OR c.is_column_set = 1 THEN 1 ELSE 0 END,
	  CASE WHEN c.encryption_type IS NOT NULL THEN 1 ELSE 0 END,
	  CASE WHEN c.is_masked = 0 THEN 0
	    WHEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK') = 1 THEN 0
	    WHEN HAS_PERMS_BY_NAME(@p1, 'OBJECT', 'UNMASK', QUOTENAME(c.name), 'COLUMN') = 1 THEN 0
	    ELSE 1 END
	FROM sys.columns AS c
	JOIN INFORMATION_SCHEMA.COLUMNS AS i
	  ON i.TABLE_SCHEMA = @p2 AND i.TABLE_NAME = @p3 AND {sameColumn}
	WHERE c.object_id = OBJECT_ID(@p1)
	ORDER BY c.column_id`

// babelfishDefault is Babelfish's own name for its default collation.
const babelfishDefault = "bbf_unicode_cp1_ci_as"

// ownCollation is a column's collation as a Type has it: empty for the database's.
func (c *catalogue) ownCollation(t engine.Type, collation string) string {
	if t.Kind != record.Text || strings.EqualFold(collation, c.defaultCollation) || collation == babelfishDefault {
		return ""
	}
	return collation
}

func (c *catalogue) readColumns(ctx context.Context) error {
	t := c.table
	sameColumn := engine.SQL("i.COLUMN_NAME = c.name")
	if c.babelfish {
		sameColumn = "i.ORDINAL_POSITION = c.column_id" // which SQL Server renumbers when a column is dropped
	}
	query := engine.Fill(columnsQuery, engine.Slots{"sameColumn": sameColumn})
	return c.session.Query(query, c.object, t.Name.Schema, t.Name.Table).Each(ctx, func(rows *sql.Rows) error {
		var column engine.Column
		var id, length, precision, scale int
		var typeName, collation, nullable string
		var padded, encrypted, masked bool
		if err := rows.Scan(&id, &column.Name, &typeName, &length, &precision, &scale, &collation, &c.defaultCollation, &column.CodePage,
			&nullable, &column.Identity, &padded, &column.HasDefault, &column.Generated, &encrypted, &masked); err != nil {
			return err
		}
		if length = max(length, 0); typeName == "nchar" || typeName == "nvarchar" {
			length /= 2 // max_length is in bytes, and -1 for max
		}
		var known bool
		column.Type, known = newType(typeName, length, precision, scale)
		column.Type.Collation = c.ownCollation(column.Type, collation)
		column.Nullable = nullable == "YES" || t.View // whose metadata may be out of date
		column.Type.Trims = !padded && !c.babelfish && length > 0 && slices.Contains([]string{"char", "varchar", "varbinary"}, typeName)
		column.Generated = column.Generated || typeName == "timestamp" || typeName == "rowversion"
		switch {
		case !known:
			column.Type = engine.Type{Name: typeName, Kind: record.Other}
			column.Refusal = fmt.Sprintf("its type, %s, is not supported", typeName)
		case encrypted:
			column.Refusal = "it is Always Encrypted, so the server cannot compare it"
		case masked:
			column.Refusal = maskedRefusal
		}
		t.Columns, c.columnByID[id] = append(t.Columns, column), column.Name
		return nil
	})
}

func (c *catalogue) readIndexes(ctx context.Context) error {
	t := c.table
	var canAlter, hasTrigger sql.NullInt64
	err := c.session.Query(`
		SELECT i.name, i.is_unique, i.is_primary_key, i.ignore_dup_key, k.column_id
		FROM sys.indexes AS i
		JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
		WHERE i.object_id = OBJECT_ID(@p1) AND k.object_id = OBJECT_ID(@p1)
		  AND k.key_ordinal > 0 AND i.has_filter = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0
		ORDER BY i.index_id, k.key_ordinal`, c.object).Each(ctx, func(rows *sql.Rows) error {
		var index engine.Index
		var id int
		var dropsRepeats bool
		err := rows.Scan(&index.Name, &index.Unique, &index.Primary, &dropsRepeats, &id)
		t.Intercepts = t.Intercepts || dropsRepeats
		t.AddToIndex(index, c.columnByID[id])
		return err
	})
	if err == nil {
		err = c.session.Query("SELECT HAS_PERMS_BY_NAME(@p1, 'OBJECT', 'ALTER'), OBJECTPROPERTY(OBJECT_ID(@p1), 'TableHasInsertTrigger')", c.object).
			Scan(ctx, &canAlter, &hasTrigger)
	}
	t.Indexes = slices.DeleteFunc(t.Indexes, func(x engine.Index) bool { return slices.Contains(x.Columns, "") })
	t.CanTruncate, t.Intercepts = canAlter.Int64 == 1, t.Intercepts || hasTrigger.Int64 == 1
	return err
}

func (c *catalogue) readReferrers(ctx context.Context) error {
	return c.session.Query(`
		SELECT f.name, OBJECT_SCHEMA_NAME(f.parent_object_id), OBJECT_NAME(f.parent_object_id),
		  CASE WHEN f.delete_referential_action <> 0 THEN 1 ELSE 0 END,
		  COL_NAME(k.parent_object_id, k.parent_column_id), k.referenced_column_id
		FROM sys.foreign_keys AS f
		JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id
		WHERE f.referenced_object_id = OBJECT_ID(@p1) AND f.is_disabled = 0
		ORDER BY f.object_id, k.constraint_column_id`, c.object).Each(ctx, func(rows *sql.Rows) error {
		var key engine.ForeignKey
		var childColumn string
		var id int
		err := rows.Scan(&key.Name, &key.Child.Schema, &key.Child.Table, &key.Cascades, &childColumn, &id)
		c.table.AddToReferrer(key, childColumn, c.columnByID[id])
		return err
	})
}
