package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// queue stands in for your source's client. It is a folder: the messages are the files 0, 1, 2 and so on, the file
// `count` says how many there have been, and the file `token`, if it is there, holds a password.
type queue string

var errWrongToken = errors.New("the queue refuses it")

func (q queue) path(name any) string {
	return filepath.Join(string(q), fmt.Sprint(name))
}

func (q queue) logIn(token string) error {
	expected, err := os.ReadFile(q.path("token"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && strings.TrimSpace(string(expected)) != token {
		return errWrongToken
	}
	return err
}

func (q queue) count() (uint64, error) {
	text, err := os.ReadFile(q.path("count"))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(string(q))
		return 0, err
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}

// write lets a reader see all of the file or none.
func (q queue) write(name any, data []byte) error {
	if err := os.WriteFile(q.path("partial"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(q.path("partial"), q.path(name))
}
