package postgres

import "context"

func (s *server) Schemas(ctx context.Context) ([]string, error) {
	return s.Session().Query(`SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY nspname`).Strings(ctx)
}
