package store

// Holder lets a public type hand its database to this module's other packages
// without showing it in its API. The type embeds Holder under an unexported alias.
type Holder struct{ db *DB }

// Hold returns a Holder of db.
func Hold(db *DB) Holder { return Holder{db} }

func (h *Holder) heldDB() *DB { return h.db }

// Of returns the database of a value that embeds a Holder, such as an *oauthsrv.Store.
func Of(holder interface{ heldDB() *DB }) *DB { return holder.heldDB() }
