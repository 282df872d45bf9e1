package engine

const createTable SQL = `
	CREATE TABLE {table} (
	  {columns}
	)`

// CreateTable returns the statements that make a missing table, and its schema
// if need be. The lines are column declarations and constraints.
func CreateTable(d Dialect, t *Table, lines []SQL) []SQL {
	var statements []SQL
	if create := d.Grammar().CreateSchema; t.SchemaMissing && create != "" {
		statements = append(statements, Fill(create, Slots{
			"schema":     d.Quote(t.Name.Schema),
			"schemaText": d.Literal(t.Name.Schema),
			"createText": d.Literal("CREATE SCHEMA " + string(d.Quote(t.Name.Schema))),
		}))
	}
	template := createTable
	if t.Work {
		template = d.Grammar().CreateWork
	}
	return append(statements, Fill(template, Slots{"table": Ref(d, t), "columns": Join(lines, ",\n")}))
}

// Declarations returns a line of CREATE TABLE for each column.
func Declarations(d Dialect, columns []Column) []SQL {
	lines := make([]SQL, len(columns))
	for i, c := range columns {
		// NULL is spelled out because a T-SQL session can make NOT NULL the default.
		null := SQL("NOT NULL")
		if c.Nullable {
			null = "NULL"
		}
		lines[i] = Join([]SQL{d.Quote(c.Name), d.Declare(c.Type), null}, " ")
	}
	return lines
}

// AlterColumn fills AddColumn or RetypeColumn.
func AlterColumn(d Dialect, template SQL, table Name, c Column) SQL {
	declared := c.Type.Declared
	if c.Type.Collation != "" {
		declared = d.Declare(c.Type)
	}
	return Fill(template, Slots{"table": d.Table(table), "column": d.Quote(c.Name), "type": declared})
}

// IndexStatement fills CreateIndex, ClusterIndex or DropIndex.
func IndexStatement(d Dialect, template SQL, table Name, index Index) SQL {
	return Fill(template, Slots{
		"index": d.Quote(index.Name), "schema": d.Quote(table.Schema), "table": d.Table(table), "columns": List(QuoteAll(d, index.Columns)...),
	})
}

// IndexName names an index of ours. It has the schema in it for SQLite, where
// all indexes share one namespace.
func IndexName(d Dialect, table Name, purpose string) string {
	return d.Own("IX_" + table.Schema + "_" + table.Table + "_" + purpose)
}

// QuoteAll quotes each name.
func QuoteAll(d Dialect, names []string) []SQL {
	quoted := make([]SQL, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return quoted
}
