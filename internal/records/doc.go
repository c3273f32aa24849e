// Package records holds what Tender stores and replicates. The types are
// generated from the .proto files by `make generate`.
package records
