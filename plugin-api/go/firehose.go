// Package hydrant is for writing a Hydrant connector, a firehose, in plain Go.
//
// A firehose hands over records as bytes and says where it is. The host parses the records, and stores their rows and
// that position in one atomic commit. After any crash, Connect gets the stored position back, so each record lands
// exactly once.
//
// Describe a [Type], call [Register] from an init function of package main, and build with -buildmode=c-shared. A panic
// in a call from the host fails the job. One in a goroutine of your own ends the process. Leave signals and standard
// output to the host.
package hydrant

import "time"

// Type describes a connector type. Name and Connect are required.
//
// Config is a struct into which encoding/json reads the object around "type" in the spec. Give each field a `json` and
// a `help` tag. A field is required unless it is omitempty or has a `default` tag. A number may have a `minimum` and a
// `maximum` tag. Give a password the type [Secret].
type Type[Config any] struct {
	// Name is what specs give as "type": lower-case letters, digits, -, _ and .
	Name string
	// Help is the sentence that `hydrant plugins describe` shows.
	Help string
	// Requires may hold "spool" and "exclusive-keys".
	Requires []string
	// SelfTest is a config for `hydrant plugins test`, with its placeholders, such as "${dir}" and "${name}".
	SelfTest map[string]any

	// Check runs before any other use of a config. It must not connect.
	Check func(Config) (Checked, error)
	// Connect opens the source at the position that the context holds. If that position is corrupt, or the source no
	// longer has it, it must fail: a fresh start would lose or repeat records.
	Connect func(Config, *Context) (Firehose, error)
	// Feed adds records to the source for `hydrant plugins test`, and makes the source first if need be.
	Feed func(Config, [][]byte) error
	// Trim makes the source drop all but its last record, for `hydrant plugins test`.
	Trim func(Config) error
	// Reset plans `hydrant reset`, and changes nothing. Without it, the host forgets or sets keys as the user says. A
	// type that requires the spool cannot be reset without it.
	Reset func(Reset, *Context) (ResetPlan, error)
}

// Checked is what follows from a good config.
type Checked struct {
	// Identity is what the positions refer to, such as a topic. It is stored in the table, so it must hold no secret.
	Identity string `json:"identity,omitempty"`
	// Finite says that the source ends by itself.
	Finite bool `json:"finite"`
}

// Firehose is one connection to a source. The host makes one call at a time, and may stop for any length of time.
// It may also be a [Transactional] and a [Drainer].
type Firehose interface {
	// Fill pushes the records that are there, until the batch is full. If there are none, it waits for the first, but
	// never past the timeout, which is often zero.
	Fill(batch *Batch, timeout time.Duration) (State, error)
	// Commit gives the position after every record that was pushed. It is also called straight after Connect. It must
	// acknowledge nothing, for the rows are not stored yet.
	Commit() (Commit, error)
	// Close releases the source and waits for the firehose's goroutines. It is the last call.
	Close() error
}

// State is what Fill says of the source, whether or not it pushed records.
type State int

const (
	// Ready says that more may be there at once.
	Ready State = iota
	// Idle says that nothing more arrived in time. An outage is not this, but an error from [Retryf].
	Idle
	// Ended says that nothing more will ever come.
	Ended
)

// Commit says how far a source has moved.
type Commit struct {
	// Changes holds the positions that changed, each any JSON value and no secret. Nil removes a key.
	Changes map[string]any `json:"changes,omitempty"`
	// SpoolFloor, unless it is zero, is the first entry of the spool that is still needed.
	SpoolFloor uint64 `json:"spoolFloor,omitempty"`
	// Holds, unless it is nil, names all the exclusive keys that this source holds from now on.
	Holds []string `json:"holds"`
	// Then runs once this commit is in the table, and is the place to acknowledge. It is only advice: after a crash it
	// never runs, and an error is logged as a warning.
	Then func() error `json:"-"`
}

// Transactional is a firehose after some of whose fills the host must not commit, or must.
type Transactional interface {
	Progress() Progress
}

// Progress is where a source stands after a Fill.
type Progress int

const (
	// Boundary lets the host commit here.
	Boundary Progress = iota
	// MidTransaction says that an upstream transaction is half handed over.
	MidTransaction
	// CommitNow is a boundary at which the source cannot go on until [Commit.Then] has run.
	CommitNow
)

// Drainer is a firehose that holds input. When the host stops, any other is read only up to its next boundary.
type Drainer interface {
	// Deactivate says to take no new input. Fill is then called until it returns [Ended].
	Deactivate() error
}

// Reset is what the user asked of `hydrant reset`.
type Reset struct {
	// To is the text of --to, whose meaning is the plugin's.
	To string `json:"to"`
	// KeepUnstored says whether to keep input that was acknowledged and is not stored, if the user has said.
	KeepUnstored *bool `json:"keepUnstored"`
}

// ResetPlan is what a reset will do. The host shows it, and carries it out once the user agrees.
type ResetPlan struct {
	// Steps are sentences for the user.
	Steps []string
	// Changes is as in [Commit].
	Changes map[string]any
	// SpoolEntries are appended to the spool.
	SpoolEntries [][]byte
}
