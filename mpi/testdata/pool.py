"""Sums ranges in a pool of workers. Run it with -m mpi4py.futures."""

from mpi4py.futures import MPIPoolExecutor

if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        print(*pool.map(sum, map(range, range(300))))
