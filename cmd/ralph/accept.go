package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/record"
)

func newAcceptCommand() *cobra.Command {
	var flags projectFlags
	cmd := &cobra.Command{
		Use:   "accept [ID]",
		Short: "Pass an unconfirmed story on your word, or all of them",
		Long:  "A story is unconfirmed when its work is committed but Ralph could check nothing about it itself.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := openRepository(cmd.Context(), flags)
			if err != nil {
				return err
			}
			defer p.close()
			return p.accept(cmd.Context(), strings.Join(args, ""), cmd.OutOrStdout())
		},
	}
	flags.register(cmd)
	return cmd
}

func (p *project) accept(ctx context.Context, id string, out io.Writer) error {
	unlock, err := p.repo.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	say := notifier(out)
	if _, err := p.repo.Recover(ctx, say); err != nil {
		return err
	}
	stories, err := p.usualStories(ctx)
	if err != nil {
		return err
	}
	rec, err := p.standing(ctx, stories)
	if err != nil {
		return err
	}
	switch waiting := rec.Unconfirmed(); {
	case len(waiting) == 0:
		return unfinished(errors.New("no story is unconfirmed on this branch, so there is nothing to accept"))
	case len(rec.Accept(id, "")) == 0:
		return unfinished(fmt.Errorf("%q is not an unconfirmed story; those are %s", id, strings.Join(waiting, ", ")))
	}
	opts := p.options(stories, say)
	opts.Target = local.Target{Branch: rec.State.Branch.Name, From: rec.State.Branch.Name}
	run, err := p.repo.Start(ctx, opts)
	if err != nil {
		return err
	}
	var accepted []string
	_, err = record.Update(ctx, run, func(tx *record.Tx) error {
		accepted = tx.Accept(id, run.Author().Name)
		return nil
	})
	if _, closeErr := run.Close(ctx); err != nil || closeErr != nil {
		return unfinished(errors.Join(err, closeErr))
	}
	if len(accepted) == 0 {
		return unfinished(errors.New("the unconfirmed work is no longer on this branch; `ralph run` does it again"))
	}
	say("Accepted " + strings.Join(accepted, ", ") + ".")
	return nil
}
