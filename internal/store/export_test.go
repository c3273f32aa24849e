package store

import bolt "go.etcd.io/bbolt"

// Bolt lets tests count keys, and do without fsync where they make many commits.
func (s *Store) Bolt() *bolt.DB { return s.db }
