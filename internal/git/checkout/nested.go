package checkout

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
)

// mayHoldLinks reports whether the index may hold a link to a repository. Reading the modes in the usual kind of index
// costs far less than asking git, and for any other kind the answer is yes.
func (c *Checkout) mayHoldLinks() bool {
	const headerSize, modeAt, nameAt, sha1Digits, link = 12, 24, 62, 40, 0o160000
	file, err := os.Open(c.index())
	if err != nil {
		return true
	}
	defer file.Close()
	index := bufio.NewReaderSize(file, 64<<10)
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(index, header); err != nil || string(header[:8]) != "DIRC\x00\x00\x00\x02" || len(c.commit) != sha1Digits {
		return true
	}
	for range binary.BigEndian.Uint32(header[8:]) {
		entry, err := index.Peek(nameAt)
		if err != nil || binary.BigEndian.Uint32(entry[modeAt:]) == link {
			return true
		}
		const tooLong = 0xfff
		length := int(binary.BigEndian.Uint16(entry[nameAt-2:]) & tooLong)
		// One to eight zeros pad an entry to a multiple of eight bytes.
		if _, err := index.Discard((nameAt + length + 8) &^ 7); err != nil || length == tooLong {
			return true
		}
	}
	return false
}

// flatten turns repositories that appeared inside the checkout into plain directories. Git would commit a dangling
// link to each, and once the link is in the index it runs there, with that repository's filters.
func (c *Checkout) flatten(ctx context.Context) error {
	listed, err := c.git(ctx, "ls-files", "-z", "--stage", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(c.Site.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	base := c.opts.Repo.Tree(c.commit)
	for _, name := range listed.Fields() {
		if strings.HasSuffix(name, "/") {
			err = c.takeNested(ctx, root, path.Clean(name))
		} else if entry, isLink := strings.CutPrefix(name, git.ModeSubmodule+" "); isLink {
			_, name, _ = strings.Cut(entry, "\t")
			err = c.unlink(ctx, root, base, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unlink takes a new link out of the index. One that is committed, or that a restore has brought, stays.
func (c *Checkout) unlink(ctx context.Context, root *os.Root, base *git.Tree, name string) error {
	if _, open := c.submodules.open[name]; !open && !base.IsSubmodule(name) && !c.opts.Repo.Tree(c.known).IsSubmodule(name) {
		if _, err := c.git(ctx, "update-index", "--force-remove", "--", name); err != nil {
			return err
		}
		return c.takeNested(ctx, root, name)
	}
	if !c.opts.Disposable {
		return nil
	}
	_, err := c.git(ctx, "update-index", "--assume-unchanged", "--", name)
	return err
}

// takeNested makes the repository in dir a plain directory, or else a path that snapshots leave alone.
func (c *Checkout) takeNested(ctx context.Context, root *os.Root, dir string) error {
	if c.opts.Owner == nil {
		return root.RemoveAll(path.Join(dir, ".git"))
	}
	if c.isAside(dir) {
		return nil
	}
	leave, err := c.opts.Owner.Nested(ctx, dir)
	if leave {
		c.opts.Aside = append(slices.Clip(c.opts.Aside), dir)
	}
	return err
}
