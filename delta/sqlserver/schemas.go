package sqlserver

import "context"

func (s *server) Schemas(ctx context.Context) ([]string, error) {
	return s.Session().Query("SELECT DISTINCT TABLE_SCHEMA FROM INFORMATION_SCHEMA.TABLES ORDER BY TABLE_SCHEMA").Strings(ctx)
}
