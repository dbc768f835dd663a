package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairmatch/fairmatch/internal/policyname"
)

// wordGoesOn leaves the cursor at the end of the word, where a comma or a value
// may follow.
const wordGoesOn = cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp

// completeFlags says how to complete the values of cmd's flags, by name. For the
// other flags a shell offers nothing.
func completeFlags(cmd *cobra.Command, flags map[string]cobra.CompletionFunc) {
	for name, complete := range flags {
		if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
			panic(err) // no such flag
		}
	}
}

func completeFile(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func completeFolder(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// completeOneFile is for the arguments of a command that takes only one.
func completeOneFile(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}

func completeOneOf(values []cobra.Completion) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return startingWith(typed, values), cobra.ShellCompDirectiveNoFileComp
	}
}

func completePolicies(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return append(extendList("", typed, policyname.Names()), startingWith(typed, []string{"all"})...), wordGoesOn
}

// extendList completes the last name of a list with commas, to each name that the
// list lacks. A shell wants whole words, so each starts with the prefix.
func extendList(prefix, list string, names []string) (words []cobra.Completion) {
	last := strings.LastIndex(list, ",") + 1
	listed := strings.Split(list[:last], ",")
	for _, name := range startingWith(list[last:], names) {
		if !slices.Contains(listed, name) {
			words = append(words, prefix+list[:last]+name)
		}
	}
	return words
}

func startingWith(typed string, words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, typed) })
}
